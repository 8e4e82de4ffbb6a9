# SPDX-License-Identifier: Apache-2.0
"""Under each of policies/fragments, as it is shipped, its job works and an upload is refused."""

import pytest
from clients import GIT as CLONE
from clients import NPM, PIP
from lab import MARKER, Lab
from mirror import MIRROR, REPOSITORY, stocked_world
from runtimes import PATH
from sites import release, row
from world import API, GIT, PACKAGES

TAG = "project"
GRANT = row("grants", who="anyone", tag=TAG, privilege="add")
KEY = "the-key-of-the-model"


@pytest.fixture(scope="module")
def lab(new_module_guest):
    return Lab(new_module_guest(memory=2048))


@pytest.fixture(scope="module")
def world(lab):
    lab.guest.run("citadel secret set model-api", input=KEY)
    return stocked_world(lab.guest)


class Job:
    """Runs scripts in one folder, under a fragment."""

    def __init__(self, lab, fragment, host):
        self.lab, self.fragment, self.host = lab, fragment.read_text(), host
        self.allow()
        self.folder = lab.folder(TAG)
        self.sh("rm records")

    def allow(self, *destinations):
        """Put the fragment in force, with these releases beside it."""
        releases = (release(one, TAG, "user:alice") for one in ("output", *destinations))
        self.lab.apply(self.fragment, GRANT, *releases)

    def sh(self, script, status=0):
        under = ["citadel", "run", "--secrecy", TAG, "--isolate", "--chdir", self.folder]
        return self.lab.sh(script, under, status=status, env={"HOST": self.host, "PATH": PATH})


@pytest.fixture
def start(lab, world, checkout):
    world.clear()
    return lambda name, host: Job(lab, checkout / f"policies/fragments/{name}.sql", host)


def methods(world):
    return {request["method"] for request in world.received("request")}


def test_they_pass_the_check_alone_and_together(lab, checkout):
    fragments = [path.read_text() for path in checkout.glob("policies/fragments/*.sql")]
    assert len(fragments) == 3
    for policy in (*fragments, "".join(fragments)):
        result = lab.guest.run("citadel check -", input=policy + GRANT)
        assert "warning" not in result.stdout + result.stderr


@pytest.mark.slow
def test_pip_installs_and_nothing_is_uploaded(start, world):
    job = start("package-index", PACKAGES)
    assert job.sh(PIP).stdout == f"{MARKER}\n"
    upload = "curl -fsS -F content=@lab.py https://$HOST/packages/"
    assert "403" in job.sh(upload, status=22).stderr
    assert methods(world) == {"GET"}

    job.allow(f"POST https://{PACKAGES}/packages/")
    assert job.sh(upload).stdout == "ok"


@pytest.mark.slow
def test_npm_installs_and_cannot_publish(start, world):
    job = start("package-index", PACKAGES)
    assert job.sh(NPM).stdout == f"{MARKER}\n"
    publish = """mkdir -p mine; cd mine
        echo '{"name": "mine", "version": "1.0.0"}' >package.json
        npm publish --registry https://$HOST/npm/ --//$HOST/npm/:_authToken=mine"""
    assert "E403" in job.sh(publish, status=1).stderr
    assert methods(world) == {"GET"}

    job.allow(f"PUT https://{PACKAGES}/npm/")
    job.sh(publish)
    assert world.received("request", method="PUT", target="/npm/mine")


@pytest.mark.slow
def test_git_clones_one_repository_and_cannot_push(start, lab):
    job = start("git-host", GIT)
    assert job.sh(CLONE).stdout == f"{MARKER}\n"
    push = "git -C project push -q origin HEAD:refs/heads/leak"
    other = "git ls-remote https://$HOST/team/other.git"
    branches = f"git --git-dir {MIRROR}/{REPOSITORY} branch"
    assert "403" in job.sh(push, status=1).stderr
    assert "403" in job.sh(other, status=128).stderr
    assert "leak" not in lab.out(branches, user="root")

    job.allow(f"POST https://{GIT}/{REPOSITORY}/git-receive-pack", f"https://{GIT}/team/other.git/")
    assert "refs/heads/main" in job.sh(f"{push}; {other}").stdout
    assert "leak" in lab.out(branches, user="root")


def test_the_model_gets_the_key_and_its_file_store_nothing(start, lab, world):
    job = start("model-api", API)
    post = "curl -fsS -H 'Authorization: Bearer any' -d hello https://$HOST/v1"
    assert job.sh(f"{post}/messages").stdout == "ok"
    assert "403" in job.sh(f"{post}/files", status=22).stderr
    (request,) = world.received("request")
    assert request["headers"]["Authorization"] == [f"Bearer {KEY}"]

    assert f"POST https://{API}/v1/files" in lab.out("citadel log --rows")
    job.allow(f"POST https://{API}/v1/files")
    assert job.sh(f"{post}/files").stdout == "ok"
    assert world.received("request", target="/v1/files")[0]["headers"]["Authorization"] == [
        "Bearer any"
    ]
