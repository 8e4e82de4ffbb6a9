# SPDX-License-Identifier: Apache-2.0
"""The example in policies/cluster: Dask, as PyPI has it, under a label on three hosts."""

import json
import subprocess
import sys

import pytest
from cluster import ECHO, at_once

from citadel_vm.host import CHECKOUT, cache_folder

pytestmark = pytest.mark.slow

EXAMPLE = CHECKOUT / "policies/cluster"
RUN = ["citadel", "run", "--secrecy", "medical"]
JOIN = [*RUN, "--isolate", "--network", "dask", "--chdir", "/srv/clinic", "--"]
SCHEDULER = "tcp://head.citadel:8786"
TIMEOUT = 1800
# Under emulation, Dask's own time-outs are too short.
PATIENT = {
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "600s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "60s",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


class Dask:
    def __init__(self, cluster, venv):
        self.hub, self.venv = cluster.hub, venv
        self.head, *self.workers = cluster.hosts
        self.policy = (EXAMPLE / "policy.sql").read_text()
        for host in cluster.hosts:
            self.policy = self.policy.replace(f"{host.hostname.upper()}_KEY", host.key)
        at_once(self._prepare, cluster.hosts)
        self.head.sh("python3 /srv/example/records.py >/srv/clinic/records.csv", [*RUN])
        self.scheduler = self.start(
            self.head, "dask", "scheduler", "--host", "head.citadel", "--no-dashboard"
        )
        options = ("--nthreads", "1", "--no-nanny", "--no-dashboard")
        for run in [
            self.start(host, "dask", "worker", SCHEDULER, *options) for host in self.workers
        ]:
            run.read_until("Registered to:", TIMEOUT, stderr=True)

    def _prepare(self, host):
        host.guest.run(["cp", "-r", EXAMPLE, "/srv/example"])
        host.guest.run("install -d -o alice /srv/clinic /srv/public")
        host.guest.run("citadel apply -", input=self.policy)

    def start(self, host, program, *arguments):
        command = [*JOIN, self.venv / "bin" / program, *arguments]
        return host.guest.spawn(command, user="alice", cwd="/", env=PATIENT)

    def script(self, name, *arguments):
        return self.start(self.head, "python", f"/srv/example/{name}", "records.csv", *arguments)

    def result(self, name):
        """It must be labelled."""
        path = f"/srv/clinic/{name}"
        assert self.head.tags(path, RUN) == ["medical"]
        assert "Permission denied" in self.head.sh(f"cat {path}", user="root", status=1).stderr
        return self.head.json(f"cat {path}", RUN)


@pytest.fixture(scope="module")
def dask(new_cluster):
    venv = (cache_folder() / "dask").resolve()
    requirements = CHECKOUT / "tests/peers/requirements.txt"
    subprocess.run([CHECKOUT / "mk/install-venv", venv, requirements], check=True)
    return Dask(new_cluster("head", "one", "two", reveal=[venv]), venv)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """What one machine makes of the records, without Dask or Citadel."""
    folder = tmp_path_factory.mktemp("alone")
    with (folder / "records").open("w") as records:
        subprocess.run([sys.executable, EXAMPLE / "records.py"], stdout=records, check=True)
    subprocess.run([sys.executable, EXAMPLE / "job.py", "records", "out"], cwd=folder, check=True)
    result = json.loads((folder / "out").read_text())
    assert len(result) == 24
    return result


def test_the_result_is_labelled_and_matches_one_machines(dask, expected):
    with dask.hub.recording() as frames:
        dask.script("job.py", "result.json", SCHEDULER).wait(TIMEOUT).check()
    assert dask.result("result.json") == expected
    assert {host.port.mac for host in dask.workers} <= {frame[6:12] for frame in frames}
    assert not any(b"estimate" in frame for frame in frames)


def test_a_task_that_leaks_is_refused_on_its_worker(dask):
    listener = dask.head.start(["env"])
    listener.serve(ECHO)
    outside, public, kept = (
        f"{dask.head.port.address}:{ECHO}",
        "/srv/public/copy",
        "/srv/clinic/copy",
    )
    printed = dask.script("leak.py", SCHEDULER, outside, public, kept).wait(TIMEOUT).check().stdout
    for host in dask.workers:
        assert f"{host.hostname}: {outside}: Permission denied\n" in printed
        assert f"{host.hostname}: {public}: Permission denied\n" in printed
        assert f"{host.hostname}: {kept}: done\n" in printed
        assert host.out("ls /srv/public") == ""
        assert host.tags(kept, RUN) == ["medical"]
        refusals = host.out("citadel log --kind refusal", user="root")
        assert f"connect:{outside}" in refusals
        assert "/srv/public" in refusals
    assert listener.heard() == []
    # With no label, the same user can reach both.
    dask.workers[0].sh(f"echo hello >{public}; echo hello >/dev/tcp/{outside.replace(':', '/')}")


def test_the_job_outlives_a_workers_host(dask, expected):
    job = dask.script("job.py", "again.json", SCHEDULER)
    assert job.readline(TIMEOUT) == "1 of 24 done"
    dask.workers[1].guest.power_off()
    assert job.status is None
    assert job.wait(TIMEOUT).check().stdout.endswith("24 of 24 done\n")
    assert dask.result("again.json") == expected
    dask.scheduler.read_until("Remove worker", TIMEOUT, stderr=True)
    removal = dask.scheduler.readline(stderr=True)
    print(removal)
    assert "processing: 0" not in removal
