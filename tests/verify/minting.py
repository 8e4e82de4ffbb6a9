# SPDX-License-Identifier: Apache-2.0
"""A make-believe SGX platform, whose quotes and collateral lead to a root of its own."""

import hashlib
import json
import struct
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

MRENCLAVE = hashlib.sha256(b"the enclave").digest()
MRSIGNER = hashlib.sha256(b"its signer").digest()
PRODUCT = 7
SVN = 3
FLAGS = 0x05  # initialised, 64-bit
FMSPC = bytes.fromhex("00112233aa00")
CPU_SVN = 5
PCE_SVN = 13
QE_MRSIGNER = hashlib.sha256(b"the quoting enclave's signer").digest()
QE_SVN = 8
QE_VENDOR = bytes.fromhex("939a7233f79c4ca9940a0db3957f0607")

SGX_OID = "1.2.840.113741.1.13.1"
SGX_OID_DER = bytes.fromhex("2a864886f84d010d01")
INTEGER, OCTETS, OID, ENUMERATED, SEQUENCE = 0x02, 0x04, 0x06, 0x0A, 0x30
# Intel's library requires a certificate to name one. Nothing fetches it.
LIST_ADDRESS = x509.DistributionPoint(
    [x509.UniformResourceIdentifier("https://crl.invalid/")], None, None, None
)

# Periods are in days from when the platform was made.
Period = tuple[int, int]
CURRENT = (-1, 30)
LONG = (-365, 365)


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def sign(key: ec.EllipticCurvePrivateKey, message: bytes) -> bytes:
    numbers = decode_dss_signature(key.sign(message, ec.ECDSA(SHA256())))
    return b"".join(number.to_bytes(32, "big") for number in numbers)


def der(tag: int, content: bytes) -> bytes:
    size = len(content)
    if size < 0x80:
        return bytes([tag, size]) + content
    digits = size.to_bytes((size.bit_length() + 7) // 8, "big")
    return bytes([tag, 0x80 | len(digits)]) + digits + content


def sgx_extension() -> x509.UnrecognizedExtension:
    def entry(arcs: Sequence[int], tag: int, content: bytes) -> bytes:
        return der(SEQUENCE, der(OID, SGX_OID_DER + bytes(arcs)) + der(tag, content))

    levels = [entry((2, index), INTEGER, bytes([CPU_SVN])) for index in range(1, 17)]
    levels.append(entry((2, 17), INTEGER, bytes([PCE_SVN])))
    levels.append(entry((2, 18), OCTETS, bytes([CPU_SVN] * 16)))
    entries = (
        entry([1], OCTETS, bytes(range(16))),  # PPID
        entry([2], SEQUENCE, b"".join(levels)),
        entry([3], OCTETS, bytes(2)),  # PCE ID
        entry([4], OCTETS, FMSPC),
        entry([5], ENUMERATED, bytes(1)),  # SGX type
    )
    content = der(SEQUENCE, b"".join(entries))
    return x509.UnrecognizedExtension(x509.ObjectIdentifier(SGX_OID), content)


def key_usage(authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not authority,
        content_commitment=not authority,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=authority,
        crl_sign=authority,
        encipher_only=False,
        decipher_only=False,
    )


def authority_key(key: ec.EllipticCurvePrivateKey) -> x509.AuthorityKeyIdentifier:
    return x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key())


def report(
    flags: int, mrenclave: bytes, mrsigner: bytes, product: int, svn: int, data: bytes
) -> bytes:
    assert len(data) == 64
    body = bytearray(384)
    body[0:16] = [CPU_SVN] * 16
    body[48:64] = struct.pack("<QQ", flags, 3)
    body[64:96] = mrenclave
    body[128:160] = mrsigner
    body[256:260] = struct.pack("<HH", product, svn)
    body[320:384] = data
    return bytes(body)


@dataclass(frozen=True)
class Party:
    """A key and its certificate."""

    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate
    issuer: "Party | None"

    @property
    def pem(self) -> str:
        return self.certificate.public_bytes(Encoding.PEM).decode()

    @property
    def chain(self) -> str:
        return self.pem + (self.issuer.chain if self.issuer else "")


class Platform:
    def __init__(self, root_period: Period = LONG) -> None:
        self.now = datetime.now(UTC).replace(microsecond=0)
        self.root = self.issue("Test SGX Root CA", None, authority=True, period=root_period)
        self.authority = self.issue("Test SGX PCK Processor CA", self.root, authority=True)
        self.pck = self.issue_pck()
        self.signer = self.issue("Test SGX TCB Signing", self.root)
        self.attestation_key = new_key()

    def day(self, days: int) -> datetime:
        return self.now + timedelta(days=days)

    def issue(
        self,
        name: str,
        issuer: Party | None,
        *,
        authority: bool = False,
        period: Period = LONG,
        extension: x509.ExtensionType | None = None,
    ) -> Party:
        key = new_key()
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        builder = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(issuer.certificate.subject if issuer else subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(self.day(period[0]))
            .not_valid_after(self.day(period[1]))
            .add_extension(x509.BasicConstraints(authority, None), critical=True)
            .add_extension(key_usage(authority), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(authority_key(issuer.key if issuer else key), critical=False)
            .add_extension(x509.CRLDistributionPoints([LIST_ADDRESS]), critical=False)
        )
        if extension:
            builder = builder.add_extension(extension, critical=False)
        return Party(key, builder.sign(issuer.key if issuer else key, SHA256()), issuer)

    def issue_pck(self, period: Period = LONG) -> Party:
        name = "Test SGX PCK Certificate"
        return self.issue(name, self.authority, period=period, extension=sgx_extension())

    def quote(
        self,
        report_data: bytes,
        *,
        mrenclave: bytes = MRENCLAVE,
        mrsigner: bytes = MRSIGNER,
        product: int = PRODUCT,
        svn: int = SVN,
        flags: int = FLAGS,
        version: int = 3,
        tee: int = 0,
        qe_vendor: bytes = QE_VENDOR,
        qe_mrsigner: bytes = QE_MRSIGNER,
        qe_product: int = 1,
        qe_svn: int = QE_SVN,
        qe_flags: int = 0x15,
        qe_report_data: bytes | None = None,
        pck: Party | None = None,
        certification_type: int = 5,
        chain: str | None = None,
        padding: bytes = b"",
    ) -> bytes:
        """The padding goes at the end of the signature data, and is counted in its length."""
        pck = pck or self.pck
        header = struct.pack("<HHIHH16s20x", version, 2, tee, qe_svn, PCE_SVN, qe_vendor)
        signed = header + report(flags, mrenclave, mrsigner, product, svn, report_data)
        point = self.attestation_key.public_key().public_bytes(
            Encoding.X962, PublicFormat.UncompressedPoint
        )[1:]
        authentication = bytes(range(32))
        vouched = qe_report_data or hashlib.sha256(point + authentication).digest() + bytes(32)
        qe_report = report(qe_flags, bytes(32), qe_mrsigner, qe_product, qe_svn, vouched)
        text = (chain or pck.chain).encode() + b"\0"
        parts = (
            sign(self.attestation_key, signed) + point,
            qe_report + sign(pck.key, qe_report),
            struct.pack("<H", len(authentication)) + authentication,
            struct.pack("<HI", certification_type, len(text)) + text,
            padding,
        )
        signatures = b"".join(parts)
        return signed + struct.pack("<I", len(signatures)) + signatures

    def collateral(
        self,
        *,
        status: str = "UpToDate",
        advisories: Sequence[str] = (),
        qe_status: str = "UpToDate",
        qe_advisories: Sequence[str] = (),
        fmspc: bytes = FMSPC,
        least_cpu_svn: int = CPU_SVN,
        revoked: Collection[Party] = (),
        tcb_signer: Party | None = None,
        qe_signer: Party | None = None,
        tcb_period: Period = CURRENT,
        qe_period: Period = CURRENT,
        root_crl_period: Period = CURRENT,
        pck_crl_period: Period = CURRENT,
        tcb_members: Mapping[str, object] | None = None,
        qe_members: Mapping[str, object] | None = None,
    ) -> dict[str, str]:
        """The members of a collateral file. The last two replace members before the signing."""
        components = {"sgxtcbcomponents": [{"svn": least_cpu_svn}] * 16, "pcesvn": PCE_SVN}
        tcb_info = {
            "id": "SGX",
            "version": 3,
            **self._dates(tcb_period),
            "fmspc": fmspc.hex().upper(),
            "pceId": "0000",
            "tcbType": 0,
            "tcbEvaluationDataNumber": 17,
            "tcbLevels": [self._level(components, status, advisories)],
            **(tcb_members or {}),
        }
        qe_identity = {
            "id": "QE",
            "version": 2,
            **self._dates(qe_period),
            "tcbEvaluationDataNumber": 17,
            "miscselect": "00000000",
            "miscselectMask": "FFFFFFFF",
            "attributes": "11" + "00" * 15,
            "attributesMask": "FB" + "FF" * 7 + "00" * 8,
            "mrsigner": QE_MRSIGNER.hex().upper(),
            "isvprodid": 1,
            "tcbLevels": [self._level({"isvsvn": QE_SVN}, qe_status, qe_advisories)],
            **(qe_members or {}),
        }
        return {
            "root_ca_crl": self._revocations(self.root, revoked, root_crl_period),
            "pck_crl": self._revocations(self.authority, revoked, pck_crl_period),
            "pck_crl_issuer_chain": self.authority.chain,
            **self._document("tcb_info", tcb_info, tcb_signer or self.signer),
            **self._document("qe_identity", qe_identity, qe_signer or self.signer),
        }

    def arguments(self, folder: Path, **overrides: Any) -> list[str]:
        """The flags under which default quotes pass now. Overrides go to collateral()."""
        folder.mkdir(parents=True, exist_ok=True)
        root, collateral = folder / "root.pem", folder / "collateral.json"
        root.write_text(self.root.chain)
        collateral.write_text(json.dumps(self.collateral(**overrides)))
        return [
            *("--root-ca", str(root)),
            *("--collateral", str(collateral)),
            *("--mrenclave", MRENCLAVE.hex()),
        ]

    def _time(self, days: int) -> str:
        return self.day(days).strftime("%Y-%m-%dT%H:%M:%SZ")

    def _dates(self, period: Period) -> dict[str, str]:
        return {"issueDate": self._time(period[0]), "nextUpdate": self._time(period[1])}

    def _level(self, tcb: object, status: str, advisories: Sequence[str]) -> dict[str, object]:
        date = self._time(-100)
        return {"tcb": tcb, "tcbDate": date, "tcbStatus": status, "advisoryIDs": list(advisories)}

    def _document(self, name: str, content: object, signer: Party) -> dict[str, str]:
        text = json.dumps(content, separators=(",", ":"))
        return {
            name: text,
            f"{name}_signature": sign(signer.key, text.encode()).hex(),
            f"{name}_issuer_chain": signer.chain,
        }

    def _revocations(self, issuer: Party, revoked: Collection[Party], period: Period) -> str:
        builder = (
            x509.CertificateRevocationListBuilder()
            .issuer_name(issuer.certificate.subject)
            .last_update(self.day(period[0]))
            .next_update(self.day(period[1]))
            .add_extension(x509.CRLNumber(1), critical=False)
            .add_extension(authority_key(issuer.key), critical=False)
        )
        for party in revoked:
            if party.issuer is issuer:
                builder = builder.add_revoked_certificate(
                    x509.RevokedCertificateBuilder()
                    .serial_number(party.certificate.serial_number)
                    .revocation_date(self.day(-2))
                    .build()
                )
        return builder.sign(issuer.key, SHA256()).public_bytes(Encoding.DER).hex()
