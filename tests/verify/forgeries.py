# SPDX-License-Identifier: Apache-2.0
"""Quotes and collateral that are properly signed under a test root, and wrong in one way each."""

import json
from dataclasses import dataclass, field

import minting
from minting import CPU_SVN, PCE_SVN, QE_SVN, Platform

WRONG = bytes(range(32))
PAST = (-9, -1)


@dataclass
class Case:
    """Arguments of Platform.quote() and of Platform.collateral(), and members to put in after."""

    quote: dict = field(default_factory=dict)
    collateral: dict = field(default_factory=dict)
    members: dict = field(default_factory=dict)
    platform: Platform | None = None

    def mint(self, usual):
        """Returns the quote, the collateral, the root and the time."""
        platform = self.platform or usual
        return (
            platform.quote(bytes(64), **self.quote),
            platform.collateral(**self.collateral) | self.members,
            platform.root.pem,
            int(platform.now.timestamp()),
        )


def verify(bench, quote, members, root, at, *flags):
    """Runs citadel-verify on what Case.mint() returns. A flag given here replaces the usual one."""
    files = {"quote": quote, "collateral": json.dumps(members).encode(), "root-ca": root.encode()}
    for name, content in files.items():
        (bench.folder / name).write_bytes(content)
    return bench.command(
        *(f"--{name}={bench.folder / name}" for name in files),
        *("--mrenclave", minting.MRENCLAVE.hex(), "--report-data", "00" * 64, "--at", at, *flags),
    )


def quote(**change):
    return Case(quote=change)


def collateral(**change):
    return Case(collateral=change)


def tcb_info(**members):
    return collateral(tcb_members=members)


def identity(**members):
    return collateral(qe_members=members)


def level(tcb, status):
    return {"tcb": tcb, "tcbDate": "2024-01-01T00:00:00Z", "tcbStatus": status}


def platform_levels(*ratings, pce_svn=PCE_SVN):
    return tcb_info(
        tcbLevels=[
            level({"sgxtcbcomponents": [{"svn": svn}] * 16, "pcesvn": pce_svn}, status)
            for svn, status in ratings
        ]
    )


def quoting_levels(*ratings):
    return identity(tcbLevels=[level({"isvsvn": svn}, status) for svn, status in ratings])


def pck_by_the_root(platform, copies):
    pck = platform.issue(
        "Test SGX PCK Certificate", platform.root, extension=minting.sgx_extension()
    )
    return quote(pck=pck, chain=pck.pem + platform.root.pem * copies)


# Each has the check that refuses it, a word of the reason, and a function of the platform.
PASSED_BY_DCAP_QVL = {
    "no root in the quote": (
        *("chain", "in order"),
        lambda p: quote(chain=p.pck.pem + p.authority.pem),
    ),
    "another root in the quote": (
        *("chain", "in order"),
        lambda p: quote(chain=p.pck.pem + p.authority.pem + Platform().root.pem),
    ),
    "a fourth certificate in the quote": (
        *("chain", "in order"),
        lambda p: quote(chain=p.pck.chain + p.signer.pem),
    ),
    "a broken root in the quote": (
        *("quote", "other than PEM"),
        lambda p: quote(chain=p.pck.pem + p.authority.pem + "," + p.root.pem[1:]),
    ),
    "a PCK certificate by the root": ("chain", "in order", lambda p: pck_by_the_root(p, 1)),
    "the root as its authority": ("chain", "in order", lambda p: pck_by_the_root(p, 2)),
    "a PCK certificate of another name": (
        *("chain", "SGX PCK Certificate"),
        lambda p: quote(pck=p.issue("Other", p.authority, extension=minting.sgx_extension())),
    ),
    "an expired root": ("chain", "the root holds", lambda _: Case(platform=Platform(PAST))),
    "TCB information by another of the root's keys": (
        *("collateral signer", "tcb_info"),
        lambda p: collateral(tcb_signer=p.issue("Other", p.root)),
    ),
    "an identity by another of the root's keys": (
        *("collateral signer", "qe_identity"),
        lambda p: collateral(qe_signer=p.issue("Other", p.root)),
    ),
    "a signer without the root": (
        *("chain", "tcb_info"),
        lambda p: Case(members={"tcb_info_issuer_chain": p.signer.pem}),
    ),
    "a signer with another root": (
        *("chain", "qe_identity"),
        lambda p: Case(members={"qe_identity_issuer_chain": p.signer.pem + Platform().root.pem}),
    ),
    "another PCE": ("collateral", "PCE ID 0001", lambda _: tcb_info(pceId="0001")),
    "a later version": ("collateral", "version 4", lambda _: tcb_info(version=4)),
    "another type": ("collateral", "type 1", lambda _: tcb_info(tcbType=1)),
    "a level rated twice": (
        *("collateral", "twice"),
        lambda _: platform_levels((CPU_SVN, "UpToDate"), (CPU_SVN, "Revoked")),
    ),
    "quoting levels out of order": (
        *("collateral", "descending"),
        lambda _: quoting_levels((QE_SVN - 1, "UpToDate"), (QE_SVN, "Revoked")),
    ),
    "a platform's status for a quoting enclave": (
        *("collateral", "ConfigurationNeeded"),
        lambda _: collateral(qe_status="ConfigurationNeeded"),
    ),
    "miscselect outside its mask": (
        *("collateral", "miscselect"),
        lambda _: identity(miscselect="01000000", miscselectMask="00000000"),
    ),
    "attributes outside their mask": (
        *("collateral", "attributes"),
        lambda _: identity(attributes="15" + "00" * 15),
    ),
}

# Each is a function of the platform.
OTHERS = {
    "version 4": lambda _: quote(version=4),
    "TDX": lambda _: quote(tee=0x81),
    "another vendor": lambda _: quote(qe_vendor=bytes(16)),
    "another quoting signer": lambda _: quote(qe_mrsigner=WRONG),
    "another quoting product": lambda _: quote(qe_product=2),
    "an unrated quoting enclave": lambda _: quote(qe_svn=QE_SVN - 1),
    "a debug quoting enclave": lambda _: quote(qe_flags=0x17),
    "other quoting flags": lambda _: quote(qe_flags=0x05),
    "a key that is not vouched for": lambda _: quote(qe_report_data=WRONG * 2),
    "a PCK from another root": lambda _: quote(pck=Platform().pck),
    "an expired PCK": lambda p: quote(pck=p.issue_pck(PAST)),
    "an expired signer": lambda p: collateral(
        tcb_signer=p.issue("Test SGX TCB Signing", p.root, period=PAST)
    ),
    "a revoked PCK": lambda p: collateral(revoked=[p.pck]),
    "a revoked authority": lambda p: collateral(revoked=[p.authority]),
    "a revoked signer": lambda p: collateral(revoked=[p.signer]),
    "a revoked level": lambda _: collateral(status="Revoked"),
    "a revoked quoting level": lambda _: collateral(qe_status="Revoked"),
    "a revoked level that comes late": lambda _: platform_levels(
        (CPU_SVN - 1, "UpToDate"), (CPU_SVN, "Revoked")
    ),
    "an unknown status": lambda _: collateral(status="Fine"),
    "expired TCB information": lambda _: collateral(tcb_period=PAST),
    "an expired identity": lambda _: collateral(qe_period=PAST),
    "an expired root list": lambda _: collateral(root_crl_period=PAST),
    "an expired PCK list": lambda _: collateral(pck_crl_period=PAST),
    "a future PCK list": lambda _: collateral(pck_crl_period=(1, 9)),
    "a stranger's root list": lambda _: Case(
        members={"root_ca_crl": Platform().collateral()["root_ca_crl"]}
    ),
    "the root's list twice": lambda p: Case(members={"pck_crl": p.collateral()["root_ca_crl"]}),
    "another FMSPC": lambda _: collateral(fmspc=bytes(6)),
    "an unrated processor": lambda _: collateral(least_cpu_svn=CPU_SVN + 1),
    "an unrated PCE": lambda _: platform_levels((CPU_SVN, "UpToDate"), pce_svn=PCE_SVN + 1),
    "TCB information for TDX": lambda _: tcb_info(id="TDX"),
    "another enclave's identity": lambda _: identity(id="QVE"),
    "another miscselect": lambda _: identity(miscselect="00000001"),
    "TCB information by a PCK": lambda p: collateral(tcb_signer=p.pck),
    "an identity by a PCK": lambda p: collateral(qe_signer=p.pck),
    "TCB information by the PCK authority": lambda p: collateral(tcb_signer=p.authority),
}
