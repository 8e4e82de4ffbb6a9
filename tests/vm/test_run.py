# SPDX-License-Identifier: Apache-2.0
"""vm/run, from the command line."""

import os
import pty
import subprocess

import pytest

PATIENCE = 300


@pytest.fixture
def vm_run(checkout, pytestconfig, kernel_image):
    """The start of a command line that boots the kernel under test."""
    return [checkout / "vm/run", "--no-build", f"--kernel={pytestconfig.getoption('--kernel')}"]


def run(*command, stdin="", cwd=None):
    return subprocess.run(
        command, input=stdin, cwd=cwd, capture_output=True, text=True, timeout=PATIENCE, check=False
    )


def test_streams_status_and_working_folder_pass_through(vm_run, tmp_path):
    (tmp_path / "script").write_text("cat; id -un; pwd >&2; exit 7")
    result = run(*vm_run, "--lsm=", "--", "sh", "script", stdin="fed\n", cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (7, "fed\nroot\n", f"{tmp_path}\n")


def test_closed_input_is_empty(vm_run):
    result = run("sh", "-c", 'exec "$@" <&-', "sh", *vm_run, "--lsm=", "--", "wc", "-c")
    assert (result.returncode, result.stdout) == (0, "0\n")


def test_options_shape_the_machine(vm_run):
    options = ["--lsm=lockdown", "--cpus=3", "--memory=700", "--append=a.b=c", "--user=bob"]
    script = "id -un; nproc; grep -o a.b=c /proc/cmdline; cat /sys/kernel/security/lsm; echo; "
    script += "grep MemTotal /proc/meminfo"
    *seen, _, memory, _ = run(*vm_run, *options, "--", "sh", "-c", script).stdout.split()
    assert seen[:3] == ["bob", "3", "a.b=c"]
    assert sorted(seen[3].split(",")) == ["capability", "lockdown"]
    assert 300 * 1024 < int(memory) < 700 * 1024


def test_disks_outlive_the_guest_in_a_folder(vm_run, tmp_path):
    command = [*vm_run, "--lsm=", f"--disks={tmp_path}/a,b", "--", "sh", "-c"]
    assert run(*command, "echo kept >/srv/file").returncode == 0
    assert run(*command, "cat /srv/file").stdout == "kept\n"


def test_time_out(vm_run):
    result = run(*vm_run, "--lsm=", "--timeout=1", "--", "sleep", "1000")
    assert result.returncode == 124
    assert "did not finish within 1 s" in result.stderr


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        ("echo '<4>WARNING: planted' >/dev/kmsg", "WARNING: planted"),
        ("echo c >/proc/sysrq-trigger", "Kernel panic"),
    ],
)
def test_kernel_report_fails_the_run_and_is_shown(vm_run, script, shown):
    result = run(*vm_run, "--lsm=", "--", "sh", "-c", script)
    assert result.returncode == 125
    assert shown in result.stderr


def test_reader_that_leaves_ends_the_run(vm_run):
    with subprocess.Popen(
        [*vm_run, "--lsm=", "--", "yes"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"y\n"
        process.stdout.close()
        assert process.wait(PATIENCE) == 141


def test_shell_is_interactive(vm_run):
    def read_until(text):
        seen = b""
        while text not in seen:
            seen += os.read(ours, 4096)

    ours, theirs = pty.openpty()
    command = [*vm_run, "--lsm=", f"--timeout={PATIENCE}"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        read_until(b"root@guest")
        os.write(ours, b"sh -c 'echo $((6 * 7)); exec sleep 1000'\r")
        read_until(b"42\r\n")
        os.write(ours, b"\x03")
        read_until(b"root@guest")
        os.write(ours, b"exit\r")
        assert process.wait(PATIENCE) == 130
    os.close(ours)


@pytest.mark.parametrize("option", ["--cpus=0", "--monitor=sgx", "--frobnicate"])
def test_wrong_usage(checkout, option):
    result = run(checkout / "vm/run", option, "--", "true")
    assert result.returncode == 2
    assert option.split("=")[0] in result.stderr.splitlines()[-1]
