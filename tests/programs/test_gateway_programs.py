# SPDX-License-Identifier: Apache-2.0
"""Real clients in an isolated run reach a released name and no other.

curl and git over HTTPS are quick, and are in tests/guest/ordinary/test_gateway_clients.py.
"""

import subprocess

import pytest
from clients import NPM, PIP, ROWS, check_reach
from lab import MARKER
from mirror import MIRROR, REPOSITORY, stocked_world
from runtimes import PATH
from world import ADDRESSES, OTHER_SITE, PACKAGES, TRUST_STORE

SCRIPTS = {
    "pip": PIP,
    "npm": NPM,
    "requests": """
        python3 - <<END
        import requests
        response = requests.get("https://$HOST/records")
        response.raise_for_status()
        print(response.text, end="")
        END
    """,
    "node_fetch": """
        node --input-type=module - <<END
        const response = await fetch("https://$HOST/records");
        if (!response.ok) throw new Error(await response.text());
        process.stdout.write(await response.text());
        END
    """,
    "go_modules": """
        GOPROXY=https://$HOST/go GONOSUMDB=example.com GOMODCACHE=/tmp/modules \
            go mod download example.com/lab@v1.0.0
        cat /tmp/modules/example.com/lab@v1.0.0/records
    """,
}
GO_CLIENT = """
package main
import ("io"; "log"; "net/http"; "os")
func main() {
    response, err := http.Get(os.Args[1])
    if err != nil || response.StatusCode != 200 { log.Fatal(response, err) }
    io.Copy(os.Stdout, response.Body)
}
"""
JAVA_CLIENT = """
import java.net.http.*;
public class Fetch { public static void main(String[] words) throws Exception {
    var request = HttpRequest.newBuilder(java.net.URI.create(words[0])).build();
    var response = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
    if (response.statusCode() != 200) throw new Exception(response.body());
    System.out.print(response.body());
} }
"""
SERVERS = [address for name in (PACKAGES, OTHER_SITE) for address in ADDRESSES[name]]
each_row = pytest.mark.parametrize("row", ROWS)


@pytest.fixture(scope="module")
def world(module_lab):
    return stocked_world(module_lab.guest)


@pytest.fixture
def build(lab, tmp_path):
    """Runs a script on the host, where compilers are quick, and gives the guest what it made."""

    def run(script, source, product):
        settings = {"PATH": PATH, "HOME": str(tmp_path)}
        subprocess.run(
            ["sh", "-ec", script], input=source, text=True, cwd=tmp_path, env=settings, check=True
        )
        path = f"{lab.folder()}/{product}"
        lab.guest.write(path, (tmp_path / product).read_bytes(), mode=0o755)
        return path

    return run


@each_row
@pytest.mark.parametrize("name", SCRIPTS)
def test_client(lab, world, name, row):
    # Under a host: row Node sees the server's own certificate, and it has its own authorities.
    trust = {"NODE_EXTRA_CA_CERTS": TRUST_STORE} if row == "host" else {}
    check_reach(lab, world, SCRIPTS[name], ROWS[row], PATH=PATH, **trust)


def test_go(lab, world, build):
    program = build("cat >fetch.go; CGO_ENABLED=0 go build fetch.go", GO_CLIENT, "fetch")
    for destination in ROWS.values():
        check_reach(lab, world, f"{program} https://$HOST/records", destination)


def test_java(lab, world, build):
    archive = build("cat >Fetch.java; javac Fetch.java; jar cf a.jar *.class", JAVA_CLIENT, "a.jar")
    # Java has its own authorities too. The world's takes their place, as in the system's store.
    store = build(
        "keytool -importcert -noprompt -storetype JKS -storepass changeit -keystore cacerts",
        world.authority,
        "cacerts",
    )
    lab.sh(
        f"mount --bind {store} $(dirname $(realpath $(command -v java)))/../lib/security/cacerts",
        user="root",
        env={"PATH": PATH},
    )
    script = f"java -XX:TieredStopAtLevel=1 -cp {archive} Fetch https://$HOST/records"
    for destination in ROWS.values():
        check_reach(lab, world, script, destination, PATH=PATH)


def test_git_over_ssh(lab, world):
    keys = lab.folder()
    lab.sh(
        f"""
        ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
        cp ~/.ssh/{{id_ed25519.pub,authorized_keys}}
        cp -r {MIRROR}/{REPOSITORY} ~
        dropbearkey -t ed25519 -f {keys}/host | grep -o '^ssh-[^ ]* [^ ]*' |
            sed 's/^/{PACKAGES},{OTHER_SITE} /' >~/.ssh/known_hosts
        """
    )
    places = " ".join(f"-p {address}:22" for address in SERVERS)
    with lab.guest.spawn(f"exec dropbear -F -r {keys}/host {places}"):
        lab.guest.wait_for_port(22)
        script = "git clone -q $HOST:project.git; cat project/records"
        check_reach(lab, world, script, f"host:{PACKAGES}:22")


def test_psql(lab, world):
    data, options = f"{lab.folder()}/pg", {"env": {"PATH": PATH}}
    settings = f"-k /tmp -c listen_addresses={','.join(SERVERS)}"
    lab.sh(
        f"""
        initdb -N -A trust {data}; cd {data}
        openssl req -x509 -newkey ed25519 -nodes -subj /CN=db -keyout server.key -out server.crt
        echo 'hostssl all all all trust' >pg_hba.conf
        pg_ctl -s -w -t 300 -D . -l log -o '{settings} -c ssl=on' start
        """,
        **options,
    )
    script = f"""psql -h $HOST -Atc "select '{MARKER}'" postgres"""
    check_reach(lab, world, script, f"host:{PACKAGES}:5432", PATH=PATH)
    lab.sh(f"pg_ctl -s -D {data} stop", **options)
