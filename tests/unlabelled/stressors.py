# SPDX-License-Identifier: Apache-2.0
"""Groups of stress-ng's stressors, and what its output says of each. None leaves the guest."""

import re

GROUPS = {
    "content": "copy-file fallocate fcntl fiemap file-ioctl hdd lockf lockofd seek sendfile",
    "names": "access chmod chown dentry dir getdent link rename symlink utime xattr",
    "memory": "madvise memfd mincore mmap mprotect mremap msync seal shm shm-sysv",
    "pipes": "eventfd fifo inotify mq msg pipe poll pty sem-sysv splice tee timerfd",
    "sockets": "epoll sock sockfd sockpair udp",
    "processes": "fork get kcmp kill pidfd prctl pthread ptrace sigfd sigq vfork vm-rw",
    "lending": "aio aiol io-uring key userfaultfd vm-splice",
}
# By default these work on so much that one operation takes long under emulation.
SIZES = {
    "copy-file": "--copy-file-bytes=128m",
    "dentry": "--dentries=64",
    "dir": "--dir-dirs=64",
    "fallocate": "--fallocate-bytes=1m",
    "fiemap": "--fiemap-bytes=2m",
    "hdd": "--hdd-bytes=1m",
    "memfd": "--memfd-fds=8 --memfd-bytes=2m",
    "mmap": "--mmap-bytes=256k",
    "mremap": "--mremap-bytes=256k",
    "msync": "--msync-bytes=1m",
    "pthread": "--pthread-max=8",
    "pty": "--pty-max=8",
    "seek": "--seek-size=1m",
    "sendfile": "--sendfile-size=64k",
    "shm": "--shm-bytes=1m --shm-objs=2",
    "shm-sysv": "--shm-sysv-bytes=1m --shm-sysv-segs=2",
    "vm-rw": "--vm-rw-bytes=1m",
}


def command(names, seconds, operations=0):
    """Runs one of each side by side, in the current folder. Zero operations is no limit."""
    words = ["stress-ng", "--verify", "--metrics-brief", f"--timeout={seconds}"]
    for name in names:
        words += [f"--{name}=1", *SIZES.get(name, "").split()]
        words += [f"--{name}-ops={operations}"] if operations else []
    return words


def operations(output):
    """How many operations each stressor did."""
    rows = re.findall(r"^stress-ng: \w+: +\[\d+\] ([\w-]+) +(\d+) +\d+\.\d+ ", output, re.MULTILINE)
    return {name: int(count) for name, count in rows}


def complainers(output):
    """The stressors that found something wrong."""
    return set(re.findall(r"^stress-ng: (?:fail|error): +\[\d+\] ([\w-]+)", output, re.MULTILINE))
