# SPDX-License-Identifier: Apache-2.0
"""A container image, made from the host's busybox."""

IMAGE = "localhost/lab"
# The guest has no systemd to manage cgroups or keep a journal, and no BPF to filter devices with.
CONFIGURATION = """
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
[containers]
cgroups = "disabled"
log_driver = "k8s-file"
"""
IMPORT = f"""
    top=$(mktemp -d); chmod 755 $top; cd $top
    mkdir bin etc home home/app; mkdir -m 1777 tmp
    cp /bin/busybox bin; for name in $(bin/busybox --list)
    do [ -e bin/$name ] || ln -s busybox bin/$name; done
    printf 'root:x:0:0::/root:/bin/sh\\napp:x:1000:1000::/home/app:/bin/sh\\n' >etc/passwd
    tar --owner=0 --group=0 -c . | podman import --quiet - {IMAGE} >/dev/null
    cd /
"""


def set_up_podman(lab, checkout):
    """As the packages would leave the machine."""
    script = f"""
        mountpoint -q /etc/containers && exit
        cp -a /etc/containers /run/containers-etc; mount --bind /run/containers-etc /etc/containers
        mkdir -p /etc/containers/containers.conf.d /var/lib/containers /srv/containers
        cp {checkout}/system/containers/citadel.conf /etc/containers/containers.conf.d
        cat >/etc/containers/containers.conf
        mount --bind /srv/containers /var/lib/containers
        install -d -m 755 /run/user; install -d -m 700 -o alice /run/user/2001
        # On the disk, since images are large.
        install -d -o alice /srv/home; mount --bind /srv/home /home/alice
        mount --make-rshared /
    """
    lab.sh(script, user="root", input=CONFIGURATION)
