# SPDX-License-Identifier: Apache-2.0
"""Fetching collateral, from a stand-in for a PCCS."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote

import minting
import pytest
from citadel_verify import pccs
from verifying import NONCE

API = "/sgx/certification/v4"
PCK_CRL = f"{API}/pckcrl?ca=processor&encoding=der"
TCB = f"{API}/tcb?fmspc={minting.FMSPC.hex().upper()}"
IDENTITY = f"{API}/qe/identity"
ROOT_CRL = f"{API}/rootcacrl"
EARLY = {TCB: f"{TCB}&update=early", IDENTITY: f"{IDENTITY}?update=early"}


def answers_for(members, tcb=TCB):
    def document(name, member, header):
        body = f'{{"{name}":{members[member]},"signature":"{members[member + "_signature"]}"}}'
        return 200, {header: quote(members[member + "_issuer_chain"])}, body.encode()

    pck_chain = {"SGX-PCK-CRL-Issuer-Chain": quote(members["pck_crl_issuer_chain"])}
    return {
        PCK_CRL: (200, pck_chain, bytes.fromhex(members["pck_crl"])),
        tcb: document("tcbInfo", "tcb_info", "TCB-Info-Issuer-Chain"),
        IDENTITY: document("enclaveIdentity", "qe_identity", "SGX-Enclave-Identity-Issuer-Chain"),
        ROOT_CRL: (200, {}, members["root_ca_crl"].encode()),
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, headers, body = self.server.answers.get(self.path, (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(bench):
    with HTTPServer(("127.0.0.1", 0), Handler) as stand_in:
        stand_in.url = f"http://127.0.0.1:{stand_in.server_port}"
        stand_in.answers = answers_for(bench.platform.collateral())
        stand_in.asked = []
        thread = threading.Thread(target=stand_in.serve_forever, args=[0.01])
        thread.start()
        yield stand_in
        stand_in.shutdown()
        thread.join()


def fetch(bench, url, *flags):
    usual = bench.platform.arguments(bench.folder)
    usual[2:4] = ["--pccs", url]
    return bench.command(bench.write(), "--nonce", NONCE, *usual, *flags)


@pytest.mark.parametrize("suffix", ["", "/", API + "/"])
def test_fetch_then_work_offline(bench, server, suffix):
    saved = bench.folder / "saved.json"
    fetch(bench, server.url + suffix, "--save-collateral", saved).passes()
    bench.verify("--collateral", saved).passes()
    assert server.asked == [PCK_CRL, TCB, IDENTITY, ROOT_CRL]


def test_intels_signatures_survive_the_trip(bench, server, vectors):
    members = json.loads((vectors / "sgx-dcap/sgx_quote_collateral.json").read_text())
    server.answers = answers_for(members, f"{API}/tcb?fmspc=00A067110000")
    saved = bench.folder / "saved.json"
    bench.command(
        *("--quote", vectors / "sgx-dcap/sgx_quote", "--report-data", "00" * 64),
        *("--mrenclave", "00" * 32, "--at", "2025-07-01"),
        *("--pccs", server.url, "--save-collateral", saved),
    ).refuses("MRENCLAVE")
    assert json.loads(saved.read_text()) == members


def offer_early(bench, server, number, **rating):
    members = {"tcbEvaluationDataNumber": number}
    early = answers_for(
        bench.platform.collateral(tcb_members=members, qe_members=members, **rating)
    )
    server.answers |= {path: early[standard] for standard, path in EARLY.items()}


def test_early_collateral(bench, server):
    offer_early(bench, server, 18)
    saved, least = bench.folder / "saved.json", ("--min-tcb-evaluation", 18)
    fetch(bench, server.url, "--early-collateral", *least, "--save-collateral", saved).passes()
    assert server.asked == [PCK_CRL, EARLY[TCB], EARLY[IDENTITY], ROOT_CRL]
    bench.verify("--collateral", saved, *least).passes()
    fetch(bench, server.url, *least).refuses("TCB evaluation", "--early-collateral")
    # The higher number is not remembered.
    assert json.loads(fetch(bench, server.url, "--json").passes().stdout)["tcb_evaluation"] == 17


def test_early_collateral_can_rate_a_platform_lower(bench, server):
    offer_early(bench, server, 18, status="OutOfDate")
    fetch(bench, server.url).passes()
    fetch(bench, server.url, "--early-collateral").refuses("TCB status", "OutOfDate")


@pytest.mark.parametrize("path", EARLY)
def test_a_server_that_withholds_an_early_document(bench, server, path):
    offer_early(bench, server, 18)
    saved = bench.folder / "saved.json"
    flags = ("--early-collateral", "--min-tcb-evaluation", 18, "--save-collateral", saved)
    fetch(bench, server.url, *flags).passes()
    before = saved.read_text()
    server.answers[EARLY[path]] = server.answers[path]
    fetch(bench, server.url, *flags).refuses("TCB evaluation", "number 17", "withholds")
    assert saved.read_text() == before
    del server.answers[EARLY[path]]
    fetch(bench, server.url, "--early-collateral").refuses("PCCS", "update=early", "404")


def test_the_server_is_not_trusted(bench, server):
    server.answers = answers_for(minting.Platform().collateral())
    saved = bench.folder / "saved.json"
    fetch(bench, server.url, "--save-collateral", saved).refuses("collateral signer")
    assert not saved.exists()


@pytest.mark.parametrize("path", [PCK_CRL, TCB, IDENTITY, ROOT_CRL])
def test_a_missing_or_garbled_answer(bench, server, path):
    _, headers, _ = server.answers.pop(path)
    fetch(bench, server.url).refuses("PCCS", path, "404")
    server.answers[path] = (200, headers, b"<html>")
    fetch(bench, server.url).refuses("PCCS" if path in (TCB, IDENTITY) else "collateral")


def test_a_missing_header(bench, server):
    server.answers[TCB][1].clear()
    fetch(bench, server.url).refuses("PCCS", "TCB-Info-Issuer-Chain")


def test_an_answer_that_is_too_long(bench, server):
    server.answers[ROOT_CRL] = (200, {}, bytes((1 << 20) + 1))
    fetch(bench, server.url).refuses("PCCS", "1 MiB")


def test_a_redirect_is_not_followed(bench, server):
    server.answers[PCK_CRL] = (302, {"Location": f"{server.url}/elsewhere"}, b"")
    fetch(bench, server.url).refuses("PCCS", "302")
    assert server.asked == [PCK_CRL]


def test_a_server_that_is_down_or_silent(bench, monkeypatch):
    monkeypatch.setattr(pccs, "TIMEOUT_SECONDS", 0.2)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        fetch(bench, url).refuses("PCCS", "refused")
        listener.listen()
        fetch(bench, url).refuses("PCCS", "timed out")
