# SPDX-License-Identifier: Apache-2.0
"""The kernel as NFS server and as client, both in one guest. The server has no label."""

import os

import pytest
from channels.metadata import ACL, NUMBER, Acl
from file_calls import names, open_error
from probes import Buffer
from sites import SECRET, TRUSTED, row

EXPORT, CLIENT = "/srv/export", "/srv/client"
# What exportfs and mountd would tell the kernel. The flags are insecure, no_subtree_check and fsid.
SERVE = f"""
mountpoint -q {CLIENT} && exit
mkdir -m 777 {EXPORT} {CLIENT}
mount -t nfsd nfsd /proc/fs/nfsd
cd /proc/fs/nfsd
echo '-3 +4' >versions; echo 10 >nfsv4gracetime; echo 'tcp 2049' >portlist; echo 2 >threads
cd /proc/net/rpc
echo 'nfsd 127.0.0.1 2147483647 anyone' >auth.unix.ip/channel
echo 'anyone {EXPORT} 2147483647 {0x2 | 0x400 | 0x2000} 65534 65534 0' >nfsd.export/channel
printf '%s\\n' 'anyone 1 \\x00000000 2147483647 {EXPORT}' >nfsd.fh/channel
mount -i -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1,noac,lookupcache=none \
    127.0.0.1:/ {CLIENT}
"""


@pytest.fixture
def nfs(site):
    site.load("nfsd", "nfsv4")
    site.guest.run(["sh", "-ec", SERVE], timeout=300)
    return site


def remote(path):
    return path.replace(EXPORT, CLIENT)


@pytest.mark.parametrize("automatic", [0, 1])
def test_the_server_gives_out_no_secret_file(nfs, automatic):
    """Not even if root, whose ids its threads have, would be tainted by reading it."""
    nfs.apply(row("grants", who="user:root", tag=SECRET, privilege="add", automatic=automatic))
    public, secret = (nfs.file(*tags, content=b"data", inside=EXPORT) for tags in ((), (SECRET,)))
    assert nfs.process().read_file(remote(public)) == b"data"
    assert open_error(nfs.process(), remote(secret)) == "EACCES"
    assert nfs.root.read_file(remote(public)) == b"data"


def test_the_server_gives_out_no_secret_name(nfs):
    for tags in ((), (SECRET,)):
        folder = nfs.directory(*tags, inside=EXPORT)
        nfs.process(*tags).call("mkdir", f"{folder}/asthma", 0o777)
        if tags:
            assert open_error(nfs.root, remote(folder)) == "EACCES"
            assert open_error(nfs.root, f"{remote(folder)}/asthma") == "EACCES"
        else:
            assert b"asthma" in names(nfs.root, remote(folder))


def test_the_server_writes_to_no_trusted_file(nfs):
    for tags, error in (((), None), ((TRUSTED,), "EACCES")):
        path = nfs.file(*tags, inside=EXPORT)
        assert open_error(nfs.process(), remote(path), os.O_WRONLY) == error


def test_a_file_that_the_server_has_read_can_be_labelled_and_is_then_withheld(nfs):
    path = nfs.file(content=b"before", inside=EXPORT)
    assert nfs.root.read_file(remote(path)) == b"before"
    # The server keeps the file open until the client has let go of it.
    label = f"citadel label --add {SECRET} {path}"
    nfs.guest.run(f"until {label}; do echo 2 >/proc/sys/vm/drop_caches; sleep 1; done")
    nfs.process(SECRET).write_file(path, b"after!")
    assert open_error(nfs.root, remote(path)) == "EACCES"


def test_a_mount_is_the_network_to_its_client(nfs):
    path = remote(nfs.file(content=b"data", inside=EXPORT))
    job = nfs.process()
    fd = job.open(path, os.O_RDWR)
    assert job.write(fd, b"open") == 4
    job.change(add=[SECRET])
    assert job.error("write", fd, b"asthma", 6) == "EACCES"
    assert job.error("read", fd, bytes(4), 4) == "EACCES"
    assert open_error(job, f"{CLIENT}/asthma") == "EACCES"
    assert open_error(nfs.root, f"{CLIENT}/asthma") == "ENOENT"


def test_the_server_gives_out_no_secret_acl(nfs):
    for tags, shown in (((), True), ((SECRET,), False)):
        path = nfs.file(*tags, inside=EXPORT)
        nfs.process(*tags).call("setxattr", path, ACL, Acl.value, len(Acl.value), 0)
        acl = Buffer(1024)
        nfs.root.error("getxattr", remote(path), "system.nfs4_acl", acl, 1024)
        assert (b"%d" % NUMBER in acl.data) == shown
