# SPDX-License-Identifier: Apache-2.0
"""The monitor on the real kernel's link, under each host."""

from citadel_vm.monitor import LAUNCHER

POLICY = """
INSERT INTO tags (name) VALUES ('medical');
INSERT INTO paths (path, tag) VALUES ('/srv/records', 'medical');
INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'medical', 'add');
INSERT INTO releases (who, program, tag, destination)
VALUES ('user:alice', '/usr/bin/cat', 'medical', 'output');
"""


def assert_in_force(guest):
    def read_with(program, user="alice"):
        command = f"citadel run --secrecy medical -- {program} /srv/records/one"
        return guest.run(command, user=user, check=False).stdout

    assert read_with("cat") == "secret"
    assert read_with("head") == ""
    assert read_with("cat", user="bob") == ""


def test_life_of_a_monitor(new_guest, monitor_host):
    guest = new_guest(monitor=monitor_host)
    assert monitor_host in guest.run("citadel status").stdout
    guest.write("/srv/policy.sql", POLICY)
    guest.run("mkdir /srv/records && printf secret >/srv/records/one && sync")
    guest.run("citadel apply /srv/policy.sql && sync")
    assert_in_force(guest)

    second = guest.run(f"sh {LAUNCHER} 2>&1", check=False)
    assert (second.status, "another monitor holds the link" in second.stdout) == (1, True)
    assert_in_force(guest)

    for end in (guest.monitor.stop, guest.monitor.kill):
        end()
        guest.monitor.start()
        assert_in_force(guest)

    guest.power_off()
    guest.boot()
    assert_in_force(guest)
