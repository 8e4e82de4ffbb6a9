# SPDX-License-Identifier: Apache-2.0
"""Debian's own programs, unmodified, signing through citadel-pkcs11.so."""

import base64
import datetime
import json
from contextlib import contextmanager

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from lab import ISOLATE, RUN, TIMEOUT
from signing import DIGEST, KEYS, MODULE, SCALAR, pem, signer, since_last_apply, verify
from sites import SECRET, release

PORT = 8443
URI = "pkcs11:token=citadel;object=web"
ENGINE = {"PKCS11_MODULE_PATH": str(MODULE)}
TOOL = f"pkcs11-tool --module {MODULE}"
NGINX = """
daemon off;
user www-data;
worker_processes 2;
pid nginx.pid;
error_log error.log;
env PKCS11_MODULE_PATH;
{engine}
events {{
}}
http {{
    access_log off;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate site.pem;
        ssl_certificate_key "{key}";
        return 200 "$ssl_protocol\\n";
    }}
}}
"""
# Every page that the process can read, as one stream.
DUMP = """
while read -r range mode _ _ _ name; do
    [[ $mode == r* && $name != \\[v* ]] || continue
    first=$((0x${range%-*} / 4096)) end=$((0x${range#*-} / 4096))
    dd if=/proc/$1/mem bs=4096 skip=$first count=$((end - first)) status=none
done </proc/$1/maps
"""


def certificate(name):
    key, now = KEYS[name], datetime.datetime.now(datetime.UTC)
    subject = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1)
    builder = builder.not_valid_before(now - datetime.timedelta(1))
    builder = builder.not_valid_after(now + datetime.timedelta(1))
    return builder.sign(key, hashes.SHA256() if name == "web" else None).public_bytes(Encoding.PEM)


def pieces_of_the_key():
    """Any 8 bytes of it, in words of any width and either order; or as much of its text."""
    orders = {
        b"".join(whole[at : at + width][::-1] for at in range(0, 32, width))
        for whole in (SCALAR, SCALAR[::-1])
        for width in (1, 2, 4, 8)
    }
    texts = {str(int.from_bytes(SCALAR)).encode()}
    for order in orders:
        texts |= {order.hex().encode(), order.hex().upper().encode()}
        for encode in base64.b64encode, base64.urlsafe_b64encode:
            texts |= {encode(bytes(shift) + order)[4:-4] for shift in range(3)}
    pieces = {order[at : at + 8] for order in orders for at in range(25)}
    pieces |= {text[at : at + 16] for text in texts for at in range(0, len(text) - 15, 4)}
    assert not {0, ord("\n")} & {*SCALAR}, "grep could not be given such a piece"
    return b"\n".join(pieces)


@contextmanager
def nginx(lab, in_citadel=True, under=RUN, env=ENGINE):
    """Its master is root's, and only its workers may sign."""
    guest, folder = lab.guest, lab.name()
    key = f"engine:pkcs11:{URI}" if in_citadel else "site.key"
    guest.run(["mkdir", "-m", "755", folder])
    engine = "ssl_engine pkcs11;" if in_citadel else ""
    guest.write(f"{folder}/nginx.conf", NGINX.format(engine=engine, key=key, port=PORT))
    guest.write(f"{folder}/site.key", b"" if in_citadel else pem("web"))
    guest.write("/srv/site.pem", certificate("web"))
    guest.run(["cp", "/srv/site.pem", folder])
    if under:
        guest.run(["citadel", "label", "-r", "--add", SECRET, folder])
    command = [*under, "nginx", "-p", folder, "-e", "error.log", "-c", "nginx.conf"]
    with guest.spawn(command, env=env):
        guest.wait_for_port(PORT)
        yield folder
        stop = "kill $(<nginx.pid); while [ -e nginx.pid ]; do sleep .1; done"
        lab.sh(f"cd {folder}; {stop}", under, user="root")


def serving_rows():
    return release(f"accept:{PORT}"), release("directory:/var/lib/nginx")


def fetch(lab, version, **options):
    place = f"--resolve localhost:{PORT}:127.0.0.1 https://localhost:{PORT}"
    versions = f"--tlsv{version} --tls-max {version}"
    return lab.sh(f"curl -sS --cacert /srv/site.pem {versions} {place}", **options).stdout


def search_memory(lab, folder):
    """For the master and each worker, whether it holds the key. Each must hold its settings."""
    lab.guest.write("/srv/pieces", pieces_of_the_key())
    script = f"""
        dump() {{ {DUMP} }}
        master=$(<{folder}/nginx.pid)
        for pid in $master $(pgrep -P $master); do
            dump $pid >/tmp/dump
            grep -qaF '{folder}/error.log' /tmp/dump
            LC_ALL=C grep -qaFf /srv/pieces /tmp/dump && echo found || echo "$?"
        done
    """
    return lab.out(script, user="root").split()


def test_nginx_serves_tls(lab):
    row = signer("user:www-data", tag=SECRET, program="/usr/sbin/nginx")
    lab.apply(*serving_rows(), row)
    with nginx(lab):
        assert [fetch(lab, "1.2"), fetch(lab, "1.3")] == ["TLSv1.2\n", "TLSv1.3\n"]
        entries = since_last_apply(lab.guest, "signature")
        assert {(one["user"], one["program"]) for one in entries} == {
            ("www-data", "/usr/sbin/nginx")
        }
        assert sum(one["count"] for one in entries) == 2
        lab.apply(*serving_rows())
        fetch(lab, "1.3", status=35)


@pytest.mark.slow
@pytest.mark.parametrize(("in_citadel", "outcome"), [(True, "1"), (False, "found")])
def test_the_key_is_in_nginxs_memory_only_if_it_has_a_key_file(lab, in_citadel, outcome):
    """grep's status is 1 if it read everything and found nothing."""
    lab.apply(signer("user:www-data"))
    with nginx(lab, in_citadel, under=()) as folder:
        for version in "1.2", "1.3":
            assert fetch(lab, version) == f"TLSv{version}\n"
        assert search_memory(lab, folder) == [outcome] * 3


@pytest.fixture
def known_to_p11_kit(lab, checkout):
    """Beside the host's other modules, as after an installation."""
    folder = "/usr/share/p11-kit/modules"
    lab.guest.run(f"cp -r {folder} /run/modules && mount --bind /run/modules {folder}")
    text = (checkout / "client-lib/pkcs11/citadel.module.in").read_text()
    lab.guest.write(f"{folder}/citadel.module", text.replace("@LIBDIR@/pkcs11", str(MODULE.parent)))
    yield
    lab.guest.run(f"umount {folder} && rm -r /run/modules")


@pytest.mark.slow
@pytest.mark.usefixtures("known_to_p11_kit")
def test_nginx_through_p11_kit_outlasts_a_reload_and_a_restart_of_the_monitor(lab):
    lab.apply(*serving_rows(), signer("user:www-data", tag=SECRET, program="/usr/sbin/nginx"))
    with nginx(lab, env={}) as folder:
        lab.guest.run("monitorctl restart", timeout=TIMEOUT)
        assert fetch(lab, "1.3") == "TLSv1.3\n"
        script = f"""
            master=$(<{folder}/nginx.pid)
            old=$(pgrep -d, -P $master)
            kill -HUP $master
            while ps -p $old >/dev/null; do sleep .2; done
        """
        lab.sh(script, RUN, user="root")
        assert fetch(lab, "1.2") == "TLSv1.2\n"


def test_any_user_gets_the_public_halves(lab):
    lab.apply(signer())
    listed = lab.json("citadel key list --json")
    assert [(key["name"], key["type"], key["imported"], key["usable"]) for key in listed] == [
        ("edwards", "ed25519", True, False),
        ("web", "p256", True, True),
    ]
    for key in listed:
        public = KEYS[key["name"]].public_key()
        line = public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
        assert key["ssh"] == f"{line} {key['name']}\n"
        assert (
            key["pem"]
            == public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
        )
    assert (
        lab.out("citadel key public web; citadel key public web --ssh") == key["pem"] + key["ssh"]
    )
    assert "did you mean 'web'" in lab.sh("citadel key public wbe", status=1).stderr


@pytest.mark.slow
def test_pkcs11_tool(lab):
    lab.apply(signer(), signer(key="edwards"))
    folder, long = lab.folder(), bytes(range(250)) * 128
    for name, content in ("digest", DIGEST), ("long", long), ("longer", long + b"!"):
        lab.guest.write(f"{folder}/{name}", content)
    ecdsa = f"{TOOL} --sign -m ECDSA --id $(printf web | basenc --base16) -i digest"
    eddsa = f"{TOOL} --token-label citadel-ed25519 --sign -m EDDSA --id {b'edwards'.hex()}"
    script = f"{ecdsa} --pin any -o p256; {eddsa} -i long -o ed25519; {TOOL} --list-objects"
    listed = lab.sh(script, cwd=folder).stdout
    assert (listed.count("Private Key Object"), listed.count("Public Key Object")) == (1, 1)
    verify(lab.guest.read(f"{folder}/p256"))
    assert lab.guest.read(f"{folder}/ed25519") == KEYS["edwards"].sign(long)
    assert "DATA_LEN_RANGE" in lab.sh(f"{eddsa} -i longer", cwd=folder, status=1).stderr
    refused = lab.sh(f"CITADEL_PKCS11_VERBOSE=1 {ecdsa}", user="bob", cwd=folder, status=1)
    assert "citadel-pkcs11: no row of signers" in refused.stderr
    assert "KEY_FUNCTION_NOT_PERMITTED" in refused.stderr


@pytest.mark.slow
def test_an_isolated_run_signs(lab):
    lab.apply(signer(tag=SECRET))
    # The checkout may be in a folder of which the run gets an empty copy.
    lab.guest.run(["cp", MODULE, "/srv"])
    tool = f"pkcs11-tool --module /srv/{MODULE.name} --sign -m ECDSA --id {b'web'.hex()}"
    script = f"head -c 32 /dev/zero | {tool} | basenc --base16 -w0"
    verify(bytes.fromhex(lab.sh(script, ISOLATE).stdout), bytes(32))
    assert "KEY_FUNCTION_NOT_PERMITTED" in lab.sh(script, status=1).stderr


@pytest.mark.slow
def test_openssl(lab):
    lab.apply(signer(program="/usr/bin/openssl"))
    folder, engine = lab.folder(), "-engine pkcs11 -keyform engine"
    request = f"openssl req -new {engine} -key '{URI}' -subj /CN=example.com"
    made = x509.load_pem_x509_csr(lab.sh(request, env=ENGINE).stdout.encode())
    assert made.is_signature_valid
    assert made.public_key() == KEYS["web"].public_key()
    lab.sh(f"openssl dgst -sha512 {engine} -sign '{URI}' -out sig records", cwd=folder, env=ENGINE)
    signature, records = (lab.guest.read(f"{folder}/{name}") for name in ("sig", "records"))
    made.public_key().verify(signature, records, ec.ECDSA(hashes.SHA512()))
    lab.sh(request, user="bob", env=ENGINE, status=1)
    lab.sh(f"{TOOL} --sign -m ECDSA --id {b'web'.hex()} -i records", cwd=folder, status=1)
    assert json.loads(lab.out("citadel why --json"))[0]["command"] == "pkcs11-tool"


@pytest.mark.slow
@pytest.mark.parametrize(("token", "name"), [("citadel", "web"), ("citadel-ed25519", "edwards")])
def test_gnutls(lab, token, name):
    lab.apply(signer(key=name))
    folder = lab.folder()
    script = f"""
        echo 'cn = example.com' >template
        certtool --provider {MODULE} --generate-request --template template --no-text \
            --load-privkey 'pkcs11:token={token};object={name}'
    """
    made = x509.load_pem_x509_csr(lab.sh(script, cwd=folder).stdout.encode())
    assert made.is_signature_valid
    assert made.public_key() == KEYS[name].public_key()


@pytest.mark.slow
def test_ssh(lab):
    lab.apply(signer(program="/usr/bin/ssh"))
    folder = lab.folder()
    script = """
        mkdir -p -m 700 ~/.ssh && chmod go-w ~
        citadel key public web --ssh | tee web.pub >~/.ssh/authorized_keys
        dropbearkey -t ed25519 -f host | grep -o '^ssh-[^ ]* [^ ]*' |
            sed 's/^/[127.0.0.1]:2222 /' >known
    """
    lab.sh(script, cwd=folder)
    ssh = f"ssh -I {MODULE} -i web.pub -o IdentitiesOnly=yes -o BatchMode=yes"
    ssh += " -o UserKnownHostsFile=known -p 2222 127.0.0.1 id -un"
    server = "exec dropbear -F -E -s -r host -P pid -p 127.0.0.1:2222"
    with lab.guest.spawn(server, user="alice", cwd=folder):
        lab.guest.wait_for_port(2222)
        assert lab.sh(ssh, cwd=folder).stdout == "alice\n"
        lab.apply()
        assert "Permission denied" in lab.sh(ssh, cwd=folder, status=255).stderr


@pytest.mark.slow
def test_gits_ssh_signing(lab):
    lab.apply(signer())
    script = f"""
        eval $(ssh-agent -P {MODULE}) >/dev/null; trap 'kill $SSH_AGENT_PID' EXIT
        ssh-add -q -s {MODULE} </dev/null
        citadel key public web --ssh >web.pub
        echo "alice@example.com $(<web.pub)" >allowed
        git init -q && git config user.name Alice && git config user.email alice@example.com
        git config gpg.format ssh && git config user.signingKey web.pub
        git config gpg.ssh.allowedSignersFile allowed
        git commit -q -S --allow-empty -m signed
        git log --format='%G? %GS'
    """
    assert lab.sh(script, cwd=lab.folder()).stdout == "G alice@example.com\n"
    lab.apply()
    assert "agent refused" in lab.sh(script, cwd=lab.folder(), status=128).stderr
