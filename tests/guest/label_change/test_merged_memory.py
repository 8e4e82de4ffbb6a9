# SPDX-License-Identifier: Apache-2.0
"""KSM never merges a labelled process's pages: whoever guessed one's content could tell."""

import mmap

import lending
import pytest
from file_calls import PAGE
from probes import Refused, Struct
from sites import SECRET, row

from citadel_vm.guest import TEST_PROGRAMS

PR_SET_MEMORY_MERGE = 67


def one_page(probe):
    return probe.error("madvise", lending.own_page(probe), PAGE, mmap.MADV_MERGEABLE)


def all_memory(probe):
    return probe.error("prctl", PR_SET_MEMORY_MERGE, 1)


each_way = pytest.mark.parametrize("offer", [one_page, all_memory])


@each_way
def test_a_labelled_process_is_told_that_there_is_no_merging(site, offer):
    assert offer(site.process()) is None
    assert offer(site.process(SECRET)) == "EINVAL"


@each_way
def test_a_process_whose_pages_may_be_merged_cannot_take_a_label(site, offer):
    parent = site.process()
    before = parent.clone()
    offer(parent)
    for process in (parent.clone(), parent):
        with pytest.raises(Refused, match="KSM"):
            process.change(add=[SECRET])
    assert before.change(add=[SECRET]).label() == {SECRET}


def test_nor_can_it_by_executing_a_labelled_program(site):
    """The wish to merge all memory outlives an exec."""
    program = f"{site.directory()}/probe"
    site.guest.run(["cp", TEST_PROGRAMS / "probe", program])
    site.root.relabel(program, add=[SECRET])
    site.apply(row("grants", who="user:root", tag=SECRET, privilege="add", automatic=1))
    assert site.process().execute(program).label() == {SECRET}
    process = site.process()
    all_memory(process)
    assert process.error("execve", program, Struct("2P", program, None), None) == "EACCES"
