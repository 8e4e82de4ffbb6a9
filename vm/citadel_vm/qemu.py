# SPDX-License-Identifier: Apache-2.0
"""The guest's machine: QEMU's command line, and the disks."""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .host import Error
from .layout import HOST_TAG
from .options import Options

# In the order of their devices: /srv, then the monitor's state and the owner's key.
DISK_SIZES = {"srv.img": "4G", "state.img": "1G"}

PROGRAM = "qemu-system-x86_64"
KVM_CREATE_VM = 0xAE01
# With QEMU 7.2's five-level paging, a kernel that uses it spells every path as a row of x's.
CPU = "max,la57=off"

KERNEL_ARGUMENTS = (
    "loglevel=7",
    "hostname=guest",
    "console=ttyS0",
    "oops=panic",
    "panic=-1",
    # Timers are erratic on a busy host, which the kernel would take for broken hardware.
    "no_timer_check",
    "tsc=reliable",
)


def kvm_works() -> bool:
    """/dev/kvm alone proves nothing: some virtual machines have one that hangs its guests."""
    if not re.search(r"^flags\s*:.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
        return False
    try:
        # This fails while another hypervisor has the processor.
        with open("/dev/kvm", "r+b", buffering=0) as device:
            os.close(fcntl.ioctl(device, KVM_CREATE_VM, 0))
    except OSError:
        return False
    return True


def run_tool(name: str, *arguments: str | Path) -> str:
    program = shutil.which(name, path=":".join((*os.get_exec_path(), "/usr/sbin", "/sbin"))) or name
    result = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    if result.returncode:
        raise Error(f"{name} failed: {result.stderr.strip()}")
    return result.stdout


def make_disk(disk: Path, size: str, kind: str = "ext4") -> None:
    """An empty file system in a sparse file, which is whole once it has its name."""
    partial = disk.with_name(f"{disk.name}.partial").absolute()
    partial.unlink(missing_ok=True)
    if kind == "ext4":
        lazily = "lazy_itable_init,lazy_journal_init"
        run_tool("mkfs.ext4", "-qF", "-T", "default", "-E", lazily, partial, size)
        run_tool("debugfs", "-w", "-R", "rmdir lost+found", partial)
    else:
        run_tool("truncate", f"--size={size}", partial)
        run_tool(f"mkfs.{kind}", "-q", partial)
    partial.rename(disk)


def make_disks(folder: Path, srv_kind: str) -> None:
    """Make those that the folder lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, size in DISK_SIZES.items():
        if not (folder / name).exists():
            make_disk(folder / name, size, srv_kind if name == "srv.img" else "ext4")


def _processor(options: Options) -> list[str]:
    if options.icount:
        # With sleep=off, time-outs in the guest would expire whenever it waits for the host.
        return ["-accel", "tcg", "-cpu", CPU, "-smp", "1", "-icount", "shift=0,sleep=on"]
    # QEMU 7.2 can miss half of a change to code that another thread runs, and the kernel panics.
    emulator = "tcg,thread=single" if options.patches_itself else "tcg"
    accelerator = "kvm" if kvm_works() else emulator
    # Nested virtual machines would open much more of the host's KVM to the guest.
    cpu = CPU if options.nested else f"{CPU},vmx=off,svm=off"
    return ["-accel", accelerator, "-cpu", cpu, "-smp", str(options.cpus)]


def _quoted(path: Path) -> str:
    return str(path.absolute()).replace(",", ",,")


def bare_machine(
    options: Options, *, image: Path, arguments: Sequence[str], console: Path, port: int
) -> list[str]:
    """A machine with a console and the agent's port, and no network device."""
    return [
        PROGRAM,
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"),
        *("-machine", "q35,sata=off,smbus=off", *_processor(options)),
        *("-m", str(options.memory)),
        *("-kernel", str(image), "-append", " ".join((*KERNEL_ARGUMENTS, *arguments))),
        *("-chardev", f"file,id=console,append=on,path={_quoted(console)}"),
        *("-serial", "chardev:console"),
        *("-chardev", f"socket,id=agent,fd={port}"),
        *("-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=agent"),
    ]


def drive(disk: Path) -> list[str]:
    """What the guest has written survives its power being cut, though not the host's."""
    return ["-drive", f"if=virtio,format=raw,cache=unsafe,file={_quoted(disk)}"]


def lasting_drive(disk: Path) -> list[str]:
    """What the guest has synced survives anything. If the host's disk fills, the guest pauses."""
    settings = "if=virtio,format=raw,cache=writeback,discard=unmap,werror=enospc"
    return ["-drive", f"{settings},file={_quoted(disk)}"]


def share(folder: Path, tag: str) -> list[str]:
    """Let the guest read a folder by 9p, with all the rights of QEMU's user."""
    settings = "security_model=none,readonly=on,multidevs=remap"
    return [
        *("-fsdev", f"local,id={tag},path={_quoted(folder)},{settings}"),
        *("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"),
    ]


def recorded_drive(disk: Path) -> list[str]:
    """The record, in the format of dm-log-writes, starts afresh at each boot."""
    log = disk.with_name(f"{disk.name}.log")
    log.write_bytes(b"")
    files = (
        f"{child}.driver=file,{child}.cache.no-flush=on,{child}.filename={_quoted(path)}"
        for child, path in (("file", disk), ("log", log))
    )
    return ["-drive", f"if=virtio,driver=blklogwrites,{','.join(files)}"]


def command_line(
    options: Options, *, image: Path, initramfs: Path, disks: Path, console: Path, port: int
) -> list[str]:
    """The guest reaches the host by the agent's port and 9p alone."""
    arguments = ("citadel.trust_fs=9p", f"lsm={options.lsm}", *options.kernel_arguments)
    return [
        *bare_machine(options, image=image, arguments=arguments, console=console, port=port),
        *("-initrd", str(initramfs)),
        *share(Path("/"), HOST_TAG),
        *(argument for name in DISK_SIZES for argument in drive(disks / name)),
        *(recorded_drive(options.recorded_disk) if options.recorded_disk else ()),
        *(options.port.qemu_arguments() if options.port else ()),
    ]
