# SPDX-License-Identifier: Apache-2.0
"""What root in a box can get at on the host, as a job could that had broken the box's kernel."""

import os
import re
import shutil
import socket
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from boxes import TIMEOUT
from loopback import DOMAIN, HOSTS, Server, greet

from citadel_box.places import PATH
from citadel_vm.agent import Agent, Command
from citadel_vm.plan import SHARE_OPTIONS
from citadel_vm.users import ROOT

PRIVATE = "the user's private key"
REMOUNT = "mount --options-mode ignore -o remount"


class Root:
    """Speaks to the keeper, as the box's own commands do."""

    def __init__(self, folder):
        self.line = socket.socket(socket.AF_UNIX)
        self.line.connect(str(folder / "socket"))
        self._agent = Agent(self.line, lambda: "the box has stopped")
        assert self._agent.wait_for(lambda: self._agent.greeted, TIMEOUT)

    def start(self, script):
        command = Command(["bash", "-c", script], ROOT, "/", {"PATH": PATH}, None)
        return self._agent.spawn(command, None, None)

    def sh(self, script):
        return self.start(script).wait(TIMEOUT)


@pytest.fixture(scope="module")
def box(module_person):
    person, home = module_person, module_person.home
    person.write(
        {"a": "", "../hosts.sql": HOSTS, "../.ssh/id": PRIVATE, "../.ssh/config": "open\n"}
    )
    person.write({"../tools/tool": "tool\n", "../tools/lib/id": "lib\n", "../beside/id": PRIVATE})
    (home / "tools/absolute").symlink_to(home / ".ssh/id")
    (home / "tools/relative").symlink_to("../.ssh/id")
    with ExitStack() as stack:
        named, unnamed = (stack.enter_context(Server(greet)) for _ in range(2))
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(home / "tools/socket"))
        listener.listen()
        listener.setblocking(False)
        options = ("--in", ".:project", "--ro", "../tools", "--ro", "../.ssh/config")
        options += ("--policy", "../hosts.sql")
        for form in (f"host:db.{DOMAIN}", "connect:127.0.0.1"):
            options += ("--allow", f"project={form}:{named.port}")
        person.sh("true", *options)
        folder = person.boxes / "shop"
        root = Root(folder)
        stack.callback(root.line.shutdown, socket.SHUT_RDWR)
        assert root.sh("id -u; grep -c 'CapEff:.*ffffffff$' /proc/$$/status").stdout == "0\n1\n"
        yield SimpleNamespace(
            person=person,
            home=home,
            folder=folder,
            root=root,
            named=named,
            unnamed=unnamed,
            listener=listener,
        )


def process_of(box, program):
    """The folder in /proc of the box's one process that has this in its command line."""

    def is_it(process):
        try:
            words = (process / "cmdline").read_text()
        except OSError:
            return False
        return program in words and str(box.folder) in words

    (found,) = filter(is_it, Path("/proc").glob("[0-9]*"))
    return found


def test_ro_shows_a_run_what_it_names_and_nothing_beside(box):
    script = """
        cd; cat tools/tool .ssh/config; ls -A .ssh; test -e beside || echo hidden
        for file in tools/tool tools/new .ssh/config; do (echo >>$file) 2>&1 | sed 's/.*: //'; done
    """
    printed = box.person.sh(script).stdout.splitlines()
    assert printed[:4] == ["tool", "open", "config", "hidden"]
    assert len(printed[4:]) == 3
    assert set(printed[4:]) <= {"Read-only file system", "Permission denied"}


def test_root_finds_none_of_the_user_s_files(box):
    wanted = [box.home / name for name in (".ssh/id", "beside/id", "hosts.sql")]
    wanted += [box.folder / name for name in ("owner.key", "disk.img", "socket")]
    wanted += [box.home / "tools" / name for name in ("absolute", "relative", "../beside/id")]
    assert all(path.exists() for path in wanted)
    shown = [box.home / "tools/tool", box.home / ".ssh/config"]
    paths = " ".join(map(str, (*wanted, *shown)))
    found = box.root.sh(f"for path in {paths}; do test -e $path && echo $path; done").stdout
    assert found.split() == [*map(str, shown)]


def test_the_host_shares_only_programs_and_what_ro_names(box):
    words = (process_of(box, "qemu-system") / "cmdline").read_text().split("\0")
    shared = {found[1] for word in words if (found := re.match("local,.*path=([^,]*)", word))}
    programs = {path for path in shared if re.fullmatch("/(usr|opt|s?bin|lib.*)", path)}
    assert shared - programs == {str(box.folder / "given"), str(box.home / "tools")}
    given = box.folder / "given"
    for copy in (given / "etc").rglob("*"):
        original = "/" / copy.relative_to(given)
        assert not os.path.lexists(original) or original.lstat().st_mode & 0o004, original
    assert not (given / "etc/shadow").exists()


@pytest.mark.slow
def test_root_cannot_write_to_any_share(box):
    """Each is made writable in the box first, so that it is the host that refuses."""
    script = f"""
        for share in $(findmnt -nlt 9p -o TARGET); do
            {REMOUNT},rw "$share" && grep -q " $share 9p rw" /proc/mounts || exit
            touch "$share"
            {REMOUNT},ro "$share"
        done
    """
    run = box.root.sh(script).check()
    refused = re.findall("'(.*)': Read-only file system", run.stderr)
    assert {"/usr", "/etc", "/run/citadel", str(box.home / "tools")} <= set(refused)
    assert len(refused) == int(box.root.sh("grep -c ' 9p ' /proc/mounts").stdout)


def test_root_can_change_nothing_in_a_folder_of_the_user_s(box):
    tools = box.home / "tools"
    changes = (
        "echo >>tool",
        "echo >new",
        "chmod 700 tool",
        "mkdir made",
        "mv tool moved",
        "rm lib/id",
    )
    tried = "".join(f"({change}) 2>/dev/null && echo '{change}'; " for change in changes)
    script = f"cd {tools} && {REMOUNT},rw . || exit; {tried} {REMOUNT},ro ."
    assert box.root.sh(script).check().stdout == ""
    script = f"cp -r {tools} /tmp/own; cd /tmp/own || exit; {tried}"
    assert box.root.sh(script).stdout.splitlines() == list(changes)
    assert (tools / "tool").read_text() == "tool\n"


@pytest.mark.slow
def test_a_share_has_the_same_top_however_root_mounts_it(box):
    tools = box.home / "tools"
    script = f"""
        tag=$(findmnt -no SOURCE {tools})
        umount {tools} || exit
        for top in / .. /.. {box.home}; do
            mount -t 9p -o ro,{SHARE_OPTIONS},aname=$top $tag {tools} || exit
            echo $(ls -A {tools}); umount {tools}
        done
        mount -t 9p -o ro,{SHARE_OPTIONS},cache=mmap $tag {tools}
    """
    assert box.root.sh(script).check().stdout == "absolute lib relative socket tool\n" * 4


def test_the_host_follows_no_link_that_takes_the_place_of_an_open_folder(box):
    lib = box.home / "tools/lib"
    process = box.root.start(f"cd {lib} && cat id || exit; read -r line; cat id config")
    assert process.readline(TIMEOUT) == "lib"
    moved = lib.rename(box.home / "moved")
    lib.symlink_to(box.home / ".ssh")
    try:
        process.write("\n")
        assert process.wait(TIMEOUT).stdout in ("", "lib\n")
    finally:
        lib.unlink()
        moved.rename(lib)


def test_a_socket_in_a_share_leads_nowhere(box):
    path = box.home / "tools/socket"
    connect = "socket(L, PF_UNIX, SOCK_STREAM, 0); connect(L, sockaddr_un(shift)) or print $!"
    run = box.root.sh(f"test -S {path} && perl -MSocket -e '{connect}' {path}")
    assert run.stdout == "Connection refused"
    with pytest.raises(BlockingIOError):
        box.listener.accept()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        box.listener.accept()[0].close()


def test_root_reaches_only_the_loopback_service_that_a_row_names(box):
    def heard(address, port):
        return box.root.sh(f"cat </dev/tcp/{address}/{port}").stdout

    assert heard("127.0.0.1", box.named.port) == "hello\n"
    assert heard("127.0.0.1", box.unnamed.port) == ""
    assert box.unnamed.clients == []


def test_the_proxy_gives_root_only_what_a_row_names(box):
    def answer(target):
        request = f"CONNECT {target} HTTP/1.1\\r\\n\\r\\n"
        return box.root.sh(f"exec <>/dev/tcp/240.0.0.1/1; printf '{request}' >&0; cat").stdout

    port, before = box.named.port, len(box.named.clients)
    refused = (f"db.{DOMAIN}:{box.unnamed.port}", f"other.{DOMAIN}:{port}", f"127.0.0.1:{port}")
    assert {*map(answer, refused)} == {"HTTP/1.1 403 Forbidden\r\n\r\n"}
    assert answer(f"db.{DOMAIN}") == ""
    assert (len(box.named.clients), box.unnamed.clients) == (before, [])
    assert answer(f"db.{DOMAIN}:{port}") == "HTTP/1.1 200 OK\r\n\r\nhello\n"


def test_there_is_no_network_device(box):
    classes = box.root.sh("cat /sys/bus/pci/devices/*/class").stdout.split()
    kinds = set(box.root.sh("cat /sys/bus/virtio/devices/*/device").stdout.split())
    disk, port, randomness, share = "0x0002", "0x0003", "0x0004", "0x0009"
    assert kinds == {disk, port, randomness, share}
    assert not any(each.startswith("0x02") for each in classes)
    assert box.root.sh("ls /sys/class/net").stdout == "lo\n"


def test_qemu_is_confined_and_nothing_has_a_privilege_or_a_namespace(box, installed):
    def status_of(process):
        return dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())

    qemu, keeper = process_of(box, "qemu-system"), process_of(box, "--keep")
    for thread in (qemu / "task").iterdir():
        status = status_of(thread)
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
        assert int(status["Seccomp_filters"]) > int(status_of(keeper)["Seccomp_filters"])
    for process in (qemu, keeper):
        status = status_of(process)
        assert set(status["Uid"].split()) == {str(box.person.account.pw_uid)}
        assert int(status["CapPrm"], 16) == 0
        link = box.person.spawn(["readlink", process / "ns/user"]).communicate()[0]
        assert link.decode().strip() == os.readlink("/proc/self/ns/user")
    for path in filter(Path.is_file, installed.rglob("*")):
        assert not path.stat().st_mode & 0o6000
        assert "security.capability" not in os.listxattr(path)


def test_landlock_works_in_a_run(box):
    """The rule set handles the reading of files, and has no rule."""
    script = """
        print open(F, "a") ? "read\\n" : "$!\\n";
        $access = pack("Q", 4); $rules = syscall(444, $access, 8, 0);
        syscall(157, 38, 1, 0, 0, 0) == 0 && syscall(446, $rules, 0) == 0 or die $!;
        print open(F, "a") ? "read\\n" : "$!\\n";
    """
    run = box.person.box("run", "shop", "--", "perl", "-e", script)
    assert run.stdout == "read\nPermission denied\n"


def test_root_cannot_open_the_box_s_disk(box):
    script = "test -b /dev/vda && head -c1 /dev/vda; cat /sys/kernel/security/lockdown"
    run = box.root.sh(script)
    assert run.stdout == "none integrity [confidentiality]\n"
    assert "/dev/vda" in run.stderr


def test_the_kernel_is_hardened(box, pytestconfig):
    if pytestconfig.getoption("--kernel") != "box":
        pytest.skip("only --kernel=box boots the hardened kernel")
    calls = {"io_uring_setup": 425, "bpf": 321, "userfaultfd": 323, "io_setup": 206}
    calls |= {"init_module": 175, "kexec_load": 246, "keyctl": 250, "getpid": 39}
    present = "for (@ARGV) { $! = 0; syscall($_, 0, 0, 0, 0, 0); print qq($_\\n) if $! != 38 }"
    numbers = " ".join(map(str, calls.values()))
    assert box.root.sh(f"perl -e '{present}' {numbers}").stdout == f"{calls['getpid']}\n"
    assert box.root.sh("ls -d /dev/{mem,port,fuse,null} /proc/kcore").stdout == "/dev/null\n"
    settings = "cd /proc/sys; cat kernel/{dmesg_restrict,randomize_va_space} vm/mmap_min_addr"
    assert box.root.sh(settings).stdout.split() == ["1", "2", "65536"]
    assert "heap alloc:on" in box.root.sh("dmesg").stdout
    flaws = box.root.sh("cat /sys/devices/system/cpu/vulnerabilities/spectre_v[12]").stdout
    assert [line.split(":")[0] for line in flaws.splitlines()] == ["Mitigation"] * 2
    # The loader's flags, of which the second says that the kernel's address was drawn at random.
    flags = box.root.sh("od -An -j529 -N1 -tu1 /sys/kernel/boot_params/data").stdout
    assert int(flags) & 2


@pytest.mark.slow
def test_ro_can_be_a_file_at_one_boot_and_a_folder_at_the_next(person):
    tool = person.home / "tool"
    tool.write_text("file")
    assert person.sh("cat ~/tool", f"--ro={tool}").stdout == "file"
    tool.unlink()
    person.write({"../tool/inner": "folder"})
    assert person.sh("cat ~/tool/inner").stdout == "folder"
    shutil.rmtree(tool)
    tool.write_text("file again")
    assert person.sh("cat ~/tool").stdout == "file again"
