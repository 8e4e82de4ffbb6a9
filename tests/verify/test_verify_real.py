# SPDX-License-Identifier: Apache-2.0
"""A quote from real hardware, under Intel's root."""

import json

import pytest

FIRST, LAST = 1750330571, 1752919278
MRENCLAVE = "33d8736db756ed4997e04ba358d27833188f1932ff7b1d156904d3f560452fbb"
MRSIGNER = "815f42f11cf64430c30bab7816ba596a1da0130c3b028b673133a66cf9a3e0e6"
DATA = b"Hello, world!".ljust(64, b"\0")
ALLOWANCES = [
    "--allow-status=ConfigurationAndSWHardeningNeeded",
    "--allow-advisory=INTEL-SA-00289",
    "--allow-advisory=INTEL-SA-00615",
]


@pytest.fixture
def real(bench, vectors):
    def run(*flags, allowed=ALLOWANCES, at=FIRST):
        return bench.command(
            *("--quote", vectors / "sgx-dcap/sgx_quote", "--report-data", DATA.hex()),
            *("--collateral", vectors / "sgx-dcap/sgx_quote_collateral.json"),
            *("--mrenclave", MRENCLAVE, *allowed, *(["--at", at] if at else []), *flags),
        )

    return run


def test_it_passes_and_pins_nothing(bench, real):
    signer = ("--mrsigner", MRSIGNER, "--product", 0, "--min-svn", 0)
    result = json.loads(real("--json", *signer).passes().stdout)
    assert result["intel_root"]
    assert result["platform"] == {
        "status": "ConfigurationAndSWHardeningNeeded",
        "advisories": ["INTEL-SA-00289", "INTEL-SA-00615"],
    }
    assert result["quoting_enclave"] == {"status": "UpToDate", "advisories": []}
    assert result["collateral_expires"] == "2025-07-19T10:01:18Z"
    assert not bench.keys.exists()


def test_the_refusal_names_every_flag_that_is_needed(real):
    real(allowed=[]).refuses("TCB status", " ".join(ALLOWANCES).replace("=", " "))


@pytest.mark.parametrize("missing", ALLOWANCES)
def test_each_allowance_is_needed(real, missing):
    run = real(allowed=[flag for flag in ALLOWANCES if flag != missing])
    run.refuses("TCB status" if "status" in missing else "advisories", missing.replace("=", " "))


@pytest.mark.parametrize("at", [FIRST, LAST, "2025-07-01", "2025-07-19T12:01:18+02:00"])
def test_inside_its_dates(real, at):
    real(at=at).passes()


@pytest.mark.parametrize("at", [FIRST - 1, LAST + 1, "2025-07-19T10:01:19Z", None])
def test_outside_its_dates(real, at):
    real(at=at).refuses("dates", "--at")


@pytest.mark.parametrize("index", [0, 31, 32, 63])
def test_all_of_the_report_data_counts(real, index):
    data = bytearray(DATA)
    data[index] ^= 1
    real("--report-data", data.hex()).refuses("report data")


def test_its_evaluation_number(real):
    result = json.loads(real("--json", "--min-tcb-evaluation", 17).passes().stdout)
    assert result["tcb_evaluation"] == 17
    real("--min-tcb-evaluation", 18).refuses("TCB evaluation", "information has", "identity has")


def test_trailing_bytes(bench, real, vectors):
    longer = bench.folder / "quote"
    longer.write_bytes((vectors / "sgx-dcap/sgx_quote").read_bytes() + b"\0")
    real("--quote", longer).refuses("quote", "trailing")


def test_another_root_replaces_intels(bench, real):
    real(*bench.platform.arguments(bench.folder)[:2]).refuses("collateral signer")


def test_collateral_from_another_root(bench, real):
    collateral = bench.platform.arguments(bench.folder)[2:4]
    real(*collateral, at=None).refuses("collateral signer")
