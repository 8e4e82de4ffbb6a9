# SPDX-License-Identifier: Apache-2.0
"""Follows docs/cluster.md on two Debians of their own, which a hub joins."""

import re
import shutil
from contextlib import ExitStack

import pytest
import tutorial
from portal import RECORDS, Portal

from citadel_vm.host import CHECKOUT
from citadel_vm.hub import Hub
from citadel_vm.machine import PATIENCE

PAGE = (CHECKOUT / "docs/cluster.md").read_text()
POLICY = re.search(r"```sql\n(.*?)```", PAGE, re.S)[1]
SERVE, FETCH = re.findall(r"^alice@\w+\$ (.*)", PAGE, re.M)
NETWORK = "[Match]\nType=ether\n[Network]\nAddress={}/24\n"
SERVICE = f"""
[Service]
User=alice
ExecStart={SERVE.partition(" -- ")[2]}
StandardOutput=null
[Install]
WantedBy=multi-user.target
"""


class Host(Portal):
    def prepare(self):
        self.write("/etc/systemd/network/hub.network", NETWORK.format(self.link.address))
        self.run("systemctl enable --now systemd-networkd")
        self.run("useradd --create-home alice && install -d -o alice /srv/records /srv/results")

    def type(self, command):
        """Start it as alice, on a terminal, since the page releases to nothing else."""
        return self.spawn(
            ["script", "--quiet", "--return", "-c", command, "/dev/null"], user="alice"
        )

    def fetch(self, command=FETCH):
        return self.type(f"{command}patients.csv").wait(PATIENCE).stdout

    def await_records(self):
        assert any(tutorial.SECRET in self.fetch() for _ in range(60)), self.run("citadel why")


@pytest.fixture
def hosts(main_package, kernel_image, tmp_path):
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, tmp_path)
        hub, policy, both = stack.enter_context(Hub(2)), POLICY, []
        for name, link in zip(("ONE", "TWO"), hub.ports, strict=True):
            (tmp_path / name).mkdir()
            both.append(host := Host(tmp_path / name, link))
            stack.callback(host.power_off)
            host.set_up(kernel_image, main_package)
            host.prepare()
            policy = policy.replace(f"KEY OF {name}", host.status()["monitor"]["monitor_key"])
        both[0].write(RECORDS, tutorial.SECRET)
        for host in both:
            host.run("citadel apply -", input=policy)
        yield hub, *both
        for host in both:
            host.console.check()


def test_a_command_and_a_service_reach_the_other_host(hosts, kernel_image):
    hub, one, two = hosts
    with hub.recording() as frames, one.type(SERVE) as server:
        two.await_records()
        assert "No route to host" in two.fetch(FETCH.replace("web -- curl", "other -- curl -v"))
        server.write("\x03")
        server.wait(PATIENCE)
    assert frames
    assert not any(tutorial.SECRET.encode() in frame for frame in frames)
    assert tutorial.SECRET not in two.fetch()

    one.write("/etc/systemd/system/web.service", SERVICE)
    one.run("citadel unit --secrecy medical --isolate --network web web")
    one.run("systemctl enable --now web")
    two.await_records()
    one.shut_down("reboot")
    one.start_from(kernel_image)
    two.await_records()

    one.run("citadel apply -", input=POLICY.partition("INSERT INTO peers")[0])
    assert tutorial.SECRET not in two.fetch()
    assert one.show("web", "SubState") == "running"
