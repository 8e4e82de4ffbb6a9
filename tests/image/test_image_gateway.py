# SPDX-License-Identifier: Apache-2.0
"""citadel-gateway.service. The server is the test's own, on the machine's loopback."""

import pytest

UNIT = "citadel-gateway"
SETTINGS = "/etc/default/citadel-gateway"
CAP_NET_BIND_SERVICE = 1 << 10
PAGE = "from the server"
SERVER = f"""
import http.server, ssl

class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", {len(PAGE)})
        self.end_headers()
        self.wfile.write(b"{PAGE}")

tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/run/site.pem", "/run/site.key")
server = http.server.ThreadingHTTPServer(("127.0.0.1", 9443), Page)
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""
CERTIFY = """
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=site \
    -addext subjectAltName=DNS:api.example.com,DNS:git.example.com \
    -keyout /run/site.key -out /run/site.pem
"""
ROWS = """
INSERT INTO hosts (name, address, ca) VALUES
    ('api.example.com', '127.0.0.1', '{authority}'), ('git.example.com', '127.0.0.1', NULL);
INSERT INTO releases (who, tag, destination) VALUES
    ('user:alice', 'medical', 'GET https://api.example.com:9443/public/'),
    ('user:alice', 'medical', 'host:git.example.com:9443');
"""
RUN = "citadel run --secrecy medical --isolate --chdir / --"
CURL = "curl --silent --show-error"
REQUEST = f"{CURL} https://api.example.com:9443/public/"


@pytest.fixture
def site(portal):
    portal.run(CERTIFY)
    with portal.spawn(["python3", "-c", SERVER]):
        portal.wait_for_port(9443)
        portal.apply(ROWS.format(authority=portal.read("/run/site.pem").decode()))
        yield
        portal.apply()


def job(portal, command):
    return portal.run(f"{RUN} {command}", user="alice").stdout


def test_it_starts_at_boot_and_whenever_the_monitor_does(portal):
    assert portal.show(UNIT, "SubState") == "running"
    portal.run(f"systemctl stop {UNIT} citadel-monitor")
    assert portal.pid(UNIT) == 0
    portal.run("systemctl start citadel-online")
    assert portal.show(UNIT, "SubState") == "running"


def test_it_serves_a_job_what_the_rows_release(portal, site):
    assert job(portal, REQUEST) == PAGE
    assert job(portal, f"{CURL} --cacert /run/site.pem https://git.example.com:9443/") == PAGE
    status = f"{CURL} -o /dev/null -w '%{{http_code}}' https://api.example.com:9443/private/"
    assert job(portal, status) == "403"


def test_it_is_sandboxed(portal):
    pid = portal.pid(UNIT)
    portal.until(f"grep -qx {UNIT} /proc/{pid}/comm")
    fields = portal.process_status(UNIT)
    assert "0" not in fields["Uid"].split() + fields["Gid"].split()
    assert {int(fields[name], 16) for name in ("CapEff", "CapBnd")} == {CAP_NET_BIND_SERVICE}
    assert (fields["NoNewPrivs"], fields["Seccomp"]) == ("1", "2")

    devices = portal.run(f"ls /proc/{pid}/root/dev").stdout.split()
    assert [name for name in devices if name.startswith(("citadel", "vd"))] == ["citadel"]
    assert portal.run(f"ls /proc/{pid}/root/home").stdout == ""
    root = portal.run(f"findmnt --task {pid} --noheadings --output VFS-OPTIONS /").stdout
    assert {"ro", "noexec"} <= set(root.split()[-1].split(","))
    assert portal.read(f"/sys/fs/cgroup/system.slice/{UNIT}.service/pids.max") == b"8192\n"
    assert portal.run(f"stat -c '%a %U' {SETTINGS}").stdout == "600 root\n"


def test_a_killed_gateway_comes_back_for_a_job_that_is_running(portal, site):
    gateway = portal.pid(UNIT)
    script = f"{REQUEST} && echo && read -r line && {REQUEST}"
    with portal.spawn(f"{RUN} sh -c '{script}'", user="alice") as running:
        running.read_until(f"{PAGE}\n")
        (worker,) = portal.workers(UNIT)
        portal.run(f"kill -KILL {gateway}")
        portal.until(f"systemctl show --property=MainPID {UNIT} | grep -qvE '=(0|{gateway})$'")
        assert worker not in portal.workers(UNIT)
        running.write("again\n")
        assert running.wait().check().stdout == PAGE


def test_a_wrong_setting_is_reported_and_not_retried(portal):
    portal.run(f"echo CITADEL_GATEWAY_IDLE=soon >>{SETTINGS} && systemctl restart {UNIT}")
    portal.until(f"systemctl --quiet is-failed {UNIT}")
    assert portal.show(UNIT, "ExecMainStatus") == "78"
    portal.await_journal("CITADEL_GATEWAY_IDLE", UNIT)
    portal.run(f"sed -i '$d' {SETTINGS} && systemctl start {UNIT}")
