# SPDX-License-Identifier: Apache-2.0
"""What Intel's library refuses and dcap-qvl does not."""

import forgeries
import pytest
from forgeries import PASSED_BY_DCAP_QVL, Case
from minting import CPU_SVN, QE_SVN


def verify(bench, case):
    return forgeries.verify(bench, *case.mint(bench.platform))


@pytest.mark.parametrize("name", PASSED_BY_DCAP_QVL)
def test_a_forgery(bench, name):
    check, word, forge = PASSED_BY_DCAP_QVL[name]
    verify(bench, Case()).passes()
    verify(bench, forge(bench.platform)).refuses(check, word)


def test_several_levels_in_order(bench):
    for levels, svn in ((forgeries.platform_levels, CPU_SVN), (forgeries.quoting_levels, QE_SVN)):
        verify(bench, levels((svn, "UpToDate"), (svn - 1, "Revoked"))).passes()
        verify(bench, levels((svn + 1, "UpToDate"), (svn, "Revoked"))).refuses("revocation")


def test_line_ends_in_the_chain(bench):
    chain = bench.platform.pck.chain
    for text in (chain.replace("\n", "\r\n"), chain.rstrip(), chain.replace("-\n-", "-\n\n-")):
        verify(bench, forgeries.quote(chain=text)).passes()
    verify(bench, forgeries.quote(chain=chain + "more")).refuses("quote", "other than PEM")
