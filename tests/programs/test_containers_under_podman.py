# SPDX-License-Identifier: Apache-2.0
"""`podman run --runtime citadel`, as docs/programs.md describes it."""

import pytest
from images import IMAGE, IMPORT, set_up_podman
from lab import MARKER, POLICY, RUN
from sites import SECRET, release

STORAGE = ("/srv/containers", "/srv/home", "/run", "/tmp")


class Engine:
    def __init__(self, lab, user):
        self.lab, self.user = lab, user
        self.volume = lab.folder(SECRET, user=user)
        self.run = f"podman run --runtime citadel --network none -v {self.volume}:/data"

    def sh(self, script, **options):
        return self.lab.sh(script, user=self.user, **options)

    def layers(self):
        return self.sh("ls ~/.local/state/citadel/containers").stdout.split()


@pytest.fixture(scope="module", params=["root", "alice"])
def user(request, module_lab, checkout):
    set_up_podman(module_lab, checkout)
    module_lab.sh(IMPORT, user=request.param)
    return request.param


@pytest.fixture
def engine(lab, user):
    return Engine(lab, user)


def test_an_unchanged_image_works_on_a_labelled_volume(engine, lab):
    script = """
        cp records /etc/copy; cp /etc/copy /dev/shm/copy; cp /dev/shm/copy result
        httpd -p 127.0.0.1:80; wget -qO- http://127.0.0.1/result; grep CapEff /proc/self/status
        exit 3
    """
    plain = engine.sh(
        f"podman run --rm --network none -v {engine.volume}:/data {IMAGE} sh -c 'grep "
        "CapEff /proc/self/status; cat /data/records'",
        status=1,
    )
    assert "Permission denied" in plain.stderr
    result = engine.sh(f"{engine.run} --rm --workdir /data {IMAGE} sh -ec '{script}'", status=3)
    assert result.stdout == f"{MARKER}\n{plain.stdout}"
    assert lab.out(f"cat {engine.volume}/result", RUN) == f"{MARKER}\n"
    assert engine.layers() == []


def test_logs_and_exec_follow_the_policy(engine, lab):
    script = "rev /data/records | tee -a /etc/copy; exec sleep 9000"
    secret = MARKER[::-1]
    engine.sh(f"{engine.run} -d --name one {IMAGE} sh -c '{script}'")
    assert engine.sh("podman exec one cat /etc/copy; podman logs one").stdout == f"{secret}\n" * 2
    engine.sh("podman rm -f -t 0 one")

    lab.guest.run("citadel apply -", input=f"{POLICY} DELETE FROM releases;")
    lab.rows = ["changed"]
    engine.sh(f"{engine.run} -d --name two {IMAGE} sh -c '{script}'")
    assert engine.sh("podman exec two cat /etc/copy", status=1).stdout == ""
    assert engine.sh("podman exec two test -s /etc/copy; podman logs two").stdout == ""
    engine.sh("podman cp two:/etc/copy /tmp/copy", status=125)
    assert lab.leaks(secret, *STORAGE) == ""
    assert len(engine.layers()) == 2

    lab.apply()
    assert (
        engine.sh("podman restart two >/dev/null; podman exec two cat /etc/copy").stdout
        == f"{secret}\n" * 2
    )
    engine.sh(f"podman rm -f -t 0 two; {engine.run} --rm {IMAGE} true")
    assert engine.layers() == []


def test_the_annotation_gives_the_tag(engine):
    run = "podman run --runtime citadel --rm --network none"
    assert "citadel.secrecy=TAG" in engine.sh(f"{run} {IMAGE} true", status=None).stderr
    public = engine.lab.folder(user=engine.user)
    run += f" --annotation citadel.secrecy={SECRET} -v {public}:/tmp/public --read-only"
    result = engine.sh(
        f"{run} {IMAGE} sh -c 'cd /tmp; cp public/records . && cat records; echo >public/new'",
        status=1,
    )
    assert result.stdout == f"{MARKER}\n"
    assert "Permission denied" in result.stderr


def test_a_tag_that_the_user_may_not_add(engine, lab):
    lab.apply("DELETE FROM grants WHERE tag = 'other';")
    result = engine.sh(
        f"{engine.run} --rm --annotation citadel.secrecy=other {IMAGE} true", status=None
    )
    assert result.status != 0
    assert "may not add 'other'" in result.stderr


def test_an_image_that_runs_as_another_user(engine, lab):
    lab.apply(release("output"))
    script = (
        "id -u; echo $HOME; grep CapEff /proc/self/status; cp /data/records /tmp; "
        "cat /tmp/records >/dev/stdout; ! touch /etc/x"
    )
    result = engine.sh(f"{engine.run} --rm --user app {IMAGE} sh -ec '{script}'")
    assert result.stdout.split() == ["1000", "/home/app", "CapEff:", "0" * 16, MARKER]


def test_a_terminal_and_no_capabilities(engine):
    result = engine.sh(
        f"{engine.run} --rm -t --cap-drop all {IMAGE} sh -c 'tty; "
        "grep CapBnd /proc/self/status; cat /data/records'"
    )
    assert result.stdout.split() == ["/dev/pts/0", "CapBnd:", "0" * 16, MARKER]


def test_keeping_the_user_s_id(engine):
    if engine.user == "root":
        pytest.skip("podman has --userns keep-id only for rootless containers")
    result = engine.sh(
        f"{engine.run} --rm --userns keep-id {IMAGE} sh -ec 'id -u; "
        "cp /data/records /data/new; cat /data/new'"
    )
    assert result.stdout.split() == ["2001", MARKER]


def test_a_published_port_needs_its_release(engine, lab):
    lab.sh("chmod 666 /dev/net/tun", user="root")
    run = engine.run.replace("--network none", "--network slirp4netns -p 127.0.0.1:8099:80")
    assert (
        "Permission denied" in engine.sh(f"{run} --rm {IMAGE} httpd -f -h /data", status=1).stderr
    )
    assert lab.why(engine.user)["destination"] == "accept:80"
    lab.apply(release("accept:80", who=f"user:{engine.user}"))
    engine.sh(f"{run} -d --rm --name web {IMAGE} httpd -f -h /data")
    fetch = "curl -sS --retry 20 --retry-all-errors http://127.0.0.1:8099/records"
    assert lab.sh(fetch, user="bob").stdout == f"{MARKER}\n"
    engine.sh("podman stop web")
