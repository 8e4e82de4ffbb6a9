# SPDX-License-Identifier: Apache-2.0
"""citadel-verify beside Intel's quote verification library, on the same inputs.

citadel-verify may refuse more than Intel's, in the ways that are named here, but never less.
"""

import json
import shutil

import forgeries
import intel
import pytest
from citadel_verify.options import STATUSES
from forgeries import Case
from intel import BEGIN, END, Rating
from test_verify_real import DATA, FIRST, LAST, MRENCLAVE

pytestmark = pytest.mark.skipif(
    not shutil.which(intel.PROGRAM),
    reason=f"{intel.PROGRAM}, the sample program of Intel's verification library, is not on PATH",
)

ADVISORIES = frozenset({"INTEL-SA-00289", "INTEL-SA-00615"})
REAL = Rating("ConfigurationAndSWHardeningNeeded", ADVISORIES, 17)
MINTED = Rating("UpToDate", frozenset(), 17)
# The real PCK revocation list was issued this long before the TCB information.
PCK_LIST_ISSUED = FIRST - 1973
LENIENT = [
    *(f"--allow-status={status}" for status in STATUSES),
    *(f"--allow-advisory={advisory}" for advisory in ADVISORIES),
]
# Where each field of the real quote starts, up to its PCK chain.
FIELDS = {
    "version": 0,
    "key type": 2,
    "TEE": 4,
    "QE SVN": 8,
    "PCE SVN": 10,
    "vendor": 12,
    "user data": 28,
    "CPU SVN": 48,
    "miscselect": 64,
    "flags": 96,
    "MRENCLAVE": 112,
    "MRSIGNER": 176,
    "product": 304,
    "SVN": 306,
    "report data": 368,
    "size": 432,
    "signature": 436,
    "key": 500,
    "QE report": 564,
    "QE flags": 612,
    "QE MRSIGNER": 692,
    "QE product": 820,
    "QE report's SVN": 822,
    "QE data": 884,
    "QE signature": 948,
    "authentication size": 1012,
    "authentication": 1014,
    "chain size": 1048,
}
CHAIN_TYPE = 1046


@pytest.fixture
def both(bench):
    """Returns Intel's verdict and ours. Each is a Rating, or the name of what refused."""

    def judge(inputs, *flags):
        run = forgeries.verify(bench, *inputs, "--json", *LENIENT, *flags)
        return intel.judge(bench.folder / "intel", *inputs), rating_in(json.loads(run.stdout))

    return judge


def rating_in(result):
    if not result["verified"]:
        assert result["check"] != "internal error", result
        return result["check"]
    platform, quoting = result["platform"], result["quoting_enclave"]
    status = platform["status"]
    # Intel's library folds the two statuses into one.
    if quoting["status"] == "OutOfDate":
        status = "OutOfDateConfigurationNeeded" if "Configuration" in status else "OutOfDate"
    advisories = frozenset(platform["advisories"] + quoting["advisories"])
    return Rating(status, advisories, result["tcb_evaluation"])


def refused(verdicts):
    return not any(isinstance(verdict, Rating) for verdict in verdicts)


def flipped(content, offset):
    return content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]


class Real:
    def __init__(self, folder, both):
        self.quote = (folder / "sgx_quote").read_bytes()
        self.members = json.loads((folder / "sgx_quote_collateral.json").read_text())
        self.root = self.quote[self.quote.rindex(BEGIN) :].rstrip(b"\0").decode()
        self.both = both

    def judge(self, quote=None, at=FIRST, **members):
        inputs = (quote or self.quote, self.members | members, self.root, at)
        return self.both(inputs, "--mrenclave", MRENCLAVE, "--report-data", DATA.hex())


@pytest.fixture
def real(vectors, both):
    found = Real(vectors / "sgx-dcap", both)
    assert found.judge() == (REAL, REAL)
    return found


@pytest.fixture
def minted(bench, both):
    def judge(case):
        return both(case.mint(bench.platform))

    assert judge(Case()) == (MINTED, MINTED)
    return judge


@pytest.mark.parametrize(
    ("at", "verdicts"),
    [
        (1, ("SGX_CRL_EXPIRED", "dates")),
        (PCK_LIST_ISSUED - 1, ("SGX_CRL_EXPIRED", "dates")),
        # Intel's library does not ask whether a document has been issued yet.
        (PCK_LIST_ISSUED, (REAL, "dates")),
        (FIRST - 1, (REAL, "dates")),
        ((FIRST + LAST) // 2, (REAL, REAL)),
        (LAST, (REAL, REAL)),
        (LAST + 1, ("SGX_ENCLAVE_IDENTITY_EXPIRED", "dates")),
        (LAST + 86400, ("SGX_CRL_EXPIRED", "dates")),
        (2_000_000_000, ("SGX_PCK_CERT_CHAIN_EXPIRED", "dates")),
    ],
)
def test_the_real_quote_at_a_time(real, at, verdicts):
    assert real.judge(at=at) == verdicts


def test_a_bit_flipped_in_each_field(real):
    for name, offset in FIELDS.items():
        assert refused(real.judge(flipped(real.quote, offset))), name


@pytest.mark.parametrize("index", range(3), ids=["PCK", "authority", "root"])
def test_a_bit_flipped_in_a_certificate(real, index):
    start = end = 0
    for _ in range(index + 1):
        start = real.quote.index(BEGIN, end)
        end = real.quote.index(END, start)
    # Its two markers, a line's end, its first line, its key or extensions, and its signature.
    for offset in (start, end, start + len(BEGIN), start + 60, (start + end) // 2, end - 20):
        assert refused(real.judge(flipped(real.quote, offset))), offset


def test_a_cut_quote(real):
    for size in (47, 432, 1000, 2000, len(real.quote) - 1):
        assert refused(real.judge(real.quote[:size])), size


def test_only_we_refuse_loose_framing(real):
    assert real.judge(real.quote + b"\0") == (REAL, "quote")
    assert real.judge(flipped(real.quote, CHAIN_TYPE)) == (REAL, "quote")


@pytest.mark.parametrize("name", ["tcb_info", "qe_identity"])
def test_an_edited_document(real, name):
    for old, new in (('DataNumber":17', 'DataNumber":18'), ('"OutOfDate"', '"UpToDate"')):
        theirs, ours = real.judge(**{name: real.members[name].replace(old, new)})
        assert (theirs.endswith("INVALID_SIGNATURE"), ours) == (True, "signature")


@pytest.mark.parametrize(
    "name", ["tcb_info_signature", "qe_identity_signature", "root_ca_crl", "pck_crl"]
)
def test_a_bit_flipped_in_a_signature(real, name):
    content = bytes.fromhex(real.members[name])
    assert refused(real.judge(**{name: flipped(content, len(content) - 1).hex()}))


@pytest.mark.parametrize("name", ["tcb_info_issuer_chain", "qe_identity_issuer_chain"])
def test_a_bit_flipped_in_a_signers_chain(real, name):
    chain = real.members[name].encode()
    for offset in (chain.index(END) - 20, chain.rindex(END) - 20):
        assert refused(real.judge(**{name: flipped(chain, offset).decode()})), offset


FORGERIES = forgeries.OTHERS | {name: row[2] for name, row in forgeries.PASSED_BY_DCAP_QVL.items()}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery(bench, minted, name):
    assert refused(minted(FORGERIES[name](bench.platform)))


@pytest.mark.parametrize("qe_status", ["UpToDate", "OutOfDate"])
@pytest.mark.parametrize("status", STATUSES)
def test_a_rating(minted, status, qe_status):
    first, second = ([advisory] for advisory in sorted(ADVISORIES))
    theirs, ours = minted(
        forgeries.collateral(
            status=status, advisories=first, qe_status=qe_status, qe_advisories=second
        )
    )
    assert theirs == ours
    assert ours.advisories == ADVISORIES


@pytest.mark.parametrize("document", [forgeries.tcb_info, forgeries.identity])
@pytest.mark.parametrize(("number", "lower"), [(16, 16), (18, 17)])
def test_the_lower_evaluation_number_counts(minted, document, number, lower):
    theirs, ours = minted(document(tcbEvaluationDataNumber=number))
    assert theirs.evaluation == ours.evaluation == lower


def test_what_else_only_we_refuse(bench, minted):
    for case, check in (
        (forgeries.quote(flags=0x07), "debug"),
        (forgeries.quote(flags=0x15), "provisioning key"),
        (forgeries.quote(pck=bench.platform.issue_pck((1, 9))), "chain"),
        (forgeries.collateral(pck_crl_period=(-1, 0)), "chain"),
    ):
        assert minted(case) == (MINTED, check)
