# SPDX-License-Identifier: Apache-2.0
"""Fetches collateral from a PCCS, through version 4 of Intel's API.

dcap-qvl's own client can go on to an address that it finds in a certificate not yet verified. This
one asks only the server that the user named, and follows no redirect.
"""

import json
import re
from email.message import Message
from http.client import HTTPException
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import unquote

from . import dcap
from .collateral import Collateral
from .errors import Refusal
from .files import MAX_INPUT
from .parsing import from_hex, json_object
from .quote import Quote

API = "/sgx/certification/v4"
EARLY = "update=early"
TIMEOUT_SECONDS = 30


def fetch(url: str, quote: Quote, *, early: bool) -> Collateral:
    """Nothing in the answers shows whether they are early, apart from their evaluation numbers."""
    base = url.rstrip("/").removesuffix(API) + API
    fmspc, authority = dcap.platform_of(quote)
    pck_crl, pck_headers = _get(f"{base}/pckcrl?ca={authority}&encoding=der")
    tcb, tcb_headers = _get(f"{base}/tcb?fmspc={fmspc}" + (f"&{EARLY}" if early else ""))
    identity, identity_headers = _get(f"{base}/qe/identity" + (f"?{EARLY}" if early else ""))
    root_crl, _ = _get(f"{base}/rootcacrl")
    tcb_info, tcb_info_signature = _signed_document(tcb, "tcbInfo")
    qe_identity, qe_identity_signature = _signed_document(identity, "enclaveIdentity")
    return Collateral(
        root_ca_crl=_list_as_hex(root_crl),
        pck_crl=_list_as_hex(pck_crl),
        pck_crl_issuer_chain=_chain(pck_headers, "SGX-PCK-CRL-Issuer-Chain"),
        tcb_info=tcb_info,
        tcb_info_signature=tcb_info_signature,
        tcb_info_issuer_chain=_chain(
            tcb_headers, "TCB-Info-Issuer-Chain", "SGX-TCB-Info-Issuer-Chain"
        ),
        qe_identity=qe_identity,
        qe_identity_signature=qe_identity_signature,
        qe_identity_issuer_chain=_chain(identity_headers, "SGX-Enclave-Identity-Issuer-Chain"),
    )


class _NoRedirects(request.HTTPRedirectHandler):
    def redirect_request(self, *_arguments: object, **_keywords: object) -> None:
        return None


def _get(url: str) -> tuple[bytes, Message]:
    try:
        with request.build_opener(_NoRedirects).open(url, timeout=TIMEOUT_SECONDS) as response:
            body = response.read(MAX_INPUT + 1)
            headers = response.headers
    except HTTPError as error:
        error.close()
        raise Refusal("PCCS", f"{url} answered with status {error.code}") from error
    except (OSError, HTTPException, ValueError) as error:
        reason = error.reason if isinstance(error, URLError) else error
        raise Refusal("PCCS", f"cannot fetch {url}: {reason}") from error
    if len(body) > MAX_INPUT:
        raise Refusal("PCCS", f"the answer from {url} is larger than 1 MiB")
    return body, headers


def _chain(headers: Message, *names: str) -> str:
    for name in names:
        if name in headers:
            return unquote(str(headers[name]))
    raise Refusal("PCCS", f"an answer lacks the header {names[0]}")


def _list_as_hex(body: bytes) -> str:
    """Servers send revocation lists as DER, or as DER in hex."""
    text = body.strip()
    return text.decode() if re.fullmatch(b"[0-9a-fA-F]+", text) else body.hex()


def _signed_document(body: bytes, name: str) -> tuple[str, str]:
    """Intel signs the member's text without white space, and with its members in order."""
    try:
        members = json_object(body)
        signature = from_hex(members["signature"])
        return json.dumps(members[name], separators=(",", ":")), signature.hex()
    except (ValueError, KeyError) as error:
        raise Refusal("PCCS", f"an answer is not a signed {name}") from error
