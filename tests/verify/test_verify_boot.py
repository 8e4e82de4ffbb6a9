# SPDX-License-Identifier: Apache-2.0
"""The quote of the boot, from `citadel attest` and swtpm. The tests play the firmware, and root."""

import hashlib
import json
import struct
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
from images import LOADER, make_image, run, sign, signed_digest
from kernel_end import Kernel
from software_tpm import SoftwareTpm
from verifying import MONITOR_KEY, NONCE, OTHER, report_data

PCRS = "sha256:0,2,4,7,12,13"


def digest(data):
    return hashlib.sha256(data).digest()


def secure_boot(value):
    name = bytes.fromhex("61dfe48bca93d211aa0d00e098032b8c") + struct.pack("<QQ", 10, 1)
    return digest(name + "SecureBoot".encode("utf-16-le") + bytes([value]))


SEPARATOR, EVIL = digest(bytes(4)), digest(b"root's program")
CALLING = digest(b"Calling EFI Application from Boot Option")
RETURNING = digest(b"Returning from EFI Application from Boot Option")
START = [CALLING, SEPARATOR]


def log_of(events):
    header = b"Spec ID Event03\0" + struct.pack("<8xIHHHHx", 2, 4, 20, 11, 32)
    log = struct.pack("<II20xI", 0, 3, len(header)) + header
    for register, measured in events:
        log += struct.pack("<IIIH20xH32sI", register, 13, 2, 4, 11, measured, 2) + b"hi"
    return log


@pytest.fixture(scope="module")
def made(tmp_path_factory, sanitized_dir):
    """Two images, a TPM, and a monitor that waits, which is all that `attest` needs."""
    folder = tmp_path_factory.mktemp("boot")
    image = make_image(folder / "image.efi", f"quiet citadel.key={MONITOR_KEY}\n")
    with (
        closing(SoftwareTpm(folder / "tpm")) as tpm,
        closing(Kernel(sanitized_dir / "bin/citadel-monitor", folder / "state")) as kernel,
    ):
        citadel = sanitized_dir / "bin/citadel"
        yield SimpleNamespace(
            image=image,
            digest=signed_digest(image),
            keyless=make_image(folder / "keyless.efi", f"quiet -- citadel.key={MONITOR_KEY}"),
            tpm=tpm,
            citadel=citadel,
            state=kernel.start_waiting().state,
            fingerprint=run(citadel, "tpm", "show", "--tpm", tpm.device).strip(),
        )


class Host:
    def __init__(self, made, bench):
        self.made, self.bench, self.tpm = made, bench, made.tpm

    def boot(self, programs=None, policy=None, more=()):
        self.tpm.cut_power()
        self.events = []
        self.measure(0, digest(b"firmware"))
        self.measure(7, *policy or [secure_boot(1), SEPARATOR])
        self.measure(4, *programs or [*START, self.made.digest])
        for register, measured in more:
            self.measure(register, measured)
        return self.attest()

    def measure(self, register, *digests):
        self.tpm.tool("pcrextend", *(f"{register}:sha256={each.hex()}" for each in digests))
        self.events += [(register, each) for each in digests]

    def attest(self):
        command = ["attest", "--state", self.made.state, "--nonce", NONCE, "--tpm", self.tpm.device]
        evidence = json.loads(run(self.made.citadel, *command))
        evidence["tpm"]["event_log"] = log_of(self.events).hex()
        return evidence

    def make_key(self, attributes):
        context = self.tpm.folder / "key"
        common = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|sign"
        kind = ("-G", "ecc256:ecdsa-sha256:null", "-a", common + attributes)
        self.tpm.tool("flushcontext", "-t")
        self.tpm.tool("createprimary", "-C", "e", *kind, "-c", context)
        self.tpm.tool("readpublic", "-c", context, "-o", context.with_suffix(".public"))
        self.tpm.tool("flushcontext", "-t")
        return context, context.with_suffix(".public").read_bytes()[2:].hex()

    def signed(self, tool, *arguments):
        """The members of the evidence, for what one of tpm2-tools has the quote key sign."""
        message, signature = self.tpm.folder / "message", self.tpm.folder / "signature"
        key = self.make_key("|restricted")[0]
        outputs = ("-m", message, "-s", signature)
        if tool == "gettime":
            outputs = ("--attestation", message, "-o", signature)
        self.tpm.tool(tool, "-c", key, *outputs, *arguments)
        self.tpm.tool("flushcontext", "-t")
        r, s = struct.unpack(">6x32s2x32s", signature.read_bytes())
        return {"quote": message.read_bytes().hex(), "r": r.hex(), "s": s.hex()}

    def requote(self, evidence, claims, pcrs=PCRS):
        """Root can have any claims quoted."""
        signed = self.signed("quote", "-l", pcrs, "-q", digest(report_data(claims)).hex())
        return claims | {"tpm": evidence["tpm"] | signed}

    def verify(self, evidence, *flags, pinned=False):
        trust = () if pinned else ("--fingerprint", self.made.fingerprint)
        usual = ("--nonce", NONCE, "--image", self.made.image, *trust)
        return self.bench.command(self.bench.write(evidence), *usual, *flags)


@pytest.fixture
def host(made, bench):
    return Host(made, bench)


def altered(evidence, **members):
    return evidence | {"tpm": evidence["tpm"] | members}


def test_the_boot_is_verified_once_the_tpm_is_pinned(host, bench):
    evidence = host.boot()
    host.verify(evidence, pinned=True).refuses("TPM key", "give --fingerprint")
    host.verify(evidence, "--fingerprint", OTHER).refuses("TPM key", "another TPM")
    assert bench.pins() == {}
    first = host.verify(evidence).passes()
    assert "the boot, but no enclave" in first.stdout
    assert "NOT verified" in first.stdout
    assert "taken on trust" in first.stderr
    # Nothing says that this monitor may be given a data key.
    assert {*bench.pins()} == {"owner.key.tpm", "owner.key.firmware"}
    result = json.loads(host.verify(evidence, "--json", pinned=True).passes().stdout)
    assert (result["sgx"], result["warnings"], result["written"]) == (False, [], [])
    assert result["boot"]["image"] == host.made.digest.hex()
    assert result["boot"]["command_line"] == f"quiet citadel.key={MONITOR_KEY}"
    bench.verify("--image", host.made.image, evidence=evidence).refuses("quote", "no SGX quote")

    changed = host.boot(more=[(2, EVIL)])
    host.verify(changed).refuses("firmware", "PCR 2")
    host.verify(changed, "--allow-firmware").passes()
    host.verify(evidence).refuses("firmware", "PCR 2")


def test_only_the_image_may_have_been_started(host, tmp_path):
    image, kernel = host.made.digest, signed_digest(sign(LOADER, tmp_path / "kernel.efi"))
    host.verify(host.boot([*START, RETURNING, CALLING, image])).passes()
    for programs, words in [
        ([*START, EVIL], "did not start this image"),
        ([*START, image, RETURNING, CALLING, EVIL], "went on to start something else"),
        ([image, *START], "went on to start something else"),
        ([*START, kernel, image], "ran before the image"),
        ([*START, EVIL, image], f"the program {EVIL.hex()} ran before"),
    ]:
        host.verify(evidence := host.boot(programs)).refuses("boot", words)
    host.verify(evidence, "--allow-program", EVIL.hex()).passes()
    hidden = log_of(event for event in host.events if event[1] != EVIL)
    host.verify(altered(evidence, event_log=hidden.hex())).refuses("event log", "PCR 4")


def test_secure_boot_must_be_on_and_the_image_whole(host):
    late = [secure_boot(0), SEPARATOR, secure_boot(1), SEPARATOR]
    host.verify(host.boot(policy=late)).refuses("Secure Boot")
    for register in (12, 13):
        host.verify(host.boot(more=[(register, EVIL)])).refuses("boot", f"PCR {register}")
    evidence = host.boot()
    host.verify(evidence).passes()
    host.verify(evidence, "--image", host.made.keyless).refuses("boot", "did not start")
    unsigned = host.made.image.with_suffix(".unsigned")
    host.verify(evidence, "--image", unsigned).refuses("image", "is not signed")
    for other in (LOADER, host.bench.evidence_file):
        host.verify(evidence, "--image", other).refuses("image", "not a unified kernel image")


def test_the_quote_must_be_the_tpms_own_and_fresh(host):
    evidence = host.boot()
    members = evidence["tpm"]
    host.verify(host.requote(evidence, evidence)).passes()
    host.verify(evidence, "--nonce", OTHER).refuses("nonce")
    host.verify(evidence | {"nonce": OTHER}, "--nonce", OTHER).refuses("TPM quote", "this nonce")
    host.verify(evidence | {"key": OTHER}).refuses("TPM quote", "this monitor's claims")
    host.verify(evidence | {"tpm": None}).refuses("TPM", "no quote of the boot")
    host.verify(altered(evidence, r=members["s"])).refuses("TPM signature")
    host.verify(altered(evidence, pcrs=members["pcrs"] | {"0": OTHER})).refuses("TPM quote", "PCRs")
    # PCR 14 is zeros too, so only the choice of registers differs.
    host.verify(host.requote(evidence, evidence, "sha256:0,2,4,7,12,14")).refuses("TPM quote")
    clock = host.signed("gettime", "-q", digest(report_data(evidence)).hex())
    host.verify(altered(evidence, **clock)).refuses("TPM", '"quote"')
    unrestricted = host.make_key("")[1]
    host.verify(altered(evidence, quote_key=unrestricted)).refuses("TPM key", "not a restricted")

    log = members["event_log"]
    for size in range(2, len(log), 46):
        assert host.verify(altered(evidence, event_log=log[:size])).stderr.startswith(
            "citadel-verify: event log"
        )
    for name in members:
        host.verify(altered(evidence, **{name: None})).refuses("TPM")


def test_the_image_names_the_monitor_that_the_enclave_vouches_for(host, bench):
    boot = host.boot()
    flags = ("--image", host.made.image, "--fingerprint", host.made.fingerprint)
    both = bench.verify(*flags, evidence=host.requote(boot, bench.evidence())).passes()
    assert ("MRENCLAVE" in both.stdout, "Secure Boot" in both.stdout) == (True, True)
    other = host.requote(boot, bench.evidence(key=OTHER))
    bench.verify(*flags, evidence=other).refuses("monitor key", "citadel.key=")
    elsewhere = host.requote(boot, bench.evidence(format=2, bound_to=OTHER))
    bench.verify(*flags, evidence=elsewhere).refuses("binding", "another TPM")
    here = host.requote(boot, bench.evidence(format=2, bound_to=host.made.fingerprint))
    bench.verify(*flags, evidence=here).passes()

    keyless = host.boot([*START, signed_digest(host.made.keyless)])
    assert "obeys any monitor" in host.verify(keyless, "--image", host.made.keyless).passes().stderr


def manufacture(folder):
    """Has swtpm's own authority certify a new TPM, as a maker would. Returns its certificate."""
    (folder / "authority").mkdir(parents=True)
    (folder / "options").write_text("--platform-manufacturer a\n--platform-version 1\n")
    (folder / "authority.conf").write_text(
        f"statedir = {folder}/authority\nsigningkey = {folder}/authority/key.pem\n"
        f"issuercert = {folder}/authority/issuer.pem\ncertserial = {folder}/authority/serial\n"
    )
    (folder / "setup.conf").write_text(
        f"create_certs_tool = swtpm_localca\ncreate_certs_tool_config = {folder}/authority.conf\n"
        f"create_certs_tool_options = {folder}/options\n"
    )
    settings = ("--tpmstate", folder, "--config", folder / "setup.conf")
    run("swtpm_setup", "--tpm2", "--create-ek-cert", *settings)
    return folder / "authority/issuer.pem"


@pytest.mark.slow
def test_a_tpm_is_pinned_by_its_makers_certificate(made, bench, new_tpm, tmp_path):
    maker, stranger = manufacture(tmp_path / "real"), manufacture(tmp_path / "other")
    real, identity = new_tpm("real"), tmp_path / "identity"

    def show(tpm):
        return json.loads(run(made.citadel, "tpm", "show", "--json", "--tpm", tpm.device))

    def challenge(members, authority=maker):
        identity.write_text(json.dumps(members))
        return bench.command("--challenge", identity, "--tpm-ca", authority)

    def answer(members, tpm):
        command = [made.citadel, "tpm", "answer", "-", "--tpm", tpm.device]
        text = challenge(members).passes().stdout
        return subprocess.run(command, input=text, capture_output=True, text=True, check=False)

    shown, imitation = show(real), show(made.tpm)
    bench.command("--answer", OTHER).refuses("answer", "start with --challenge")
    challenge(imitation).refuses("TPM maker", "no certificate")
    challenge(shown, stranger).refuses("TPM maker", "lacks")
    challenge(shown | {"certificate": "3082"}).refuses("TPM maker", "malformed")
    # With a real TPM's certificate and a key from elsewhere, neither can answer.
    for name in ("quote_key", "session_key"):
        for tpm in (real, made.tpm):
            assert "for another TPM" in answer(shown | {name: imitation[name]}, tpm).stderr
    opened = answer(shown | {"certificate": shown["certificate"] + "ff" * 40}, real).stdout.strip()
    bench.command("--answer", OTHER).refuses("answer", "not the answer")
    bench.command("--answer", opened).passes()
    assert bench.pins() == {"owner.key.tpm": f"citadel-tpm-fingerprint 1 {shown['fingerprint']}\n"}
