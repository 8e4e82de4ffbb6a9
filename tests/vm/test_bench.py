# SPDX-License-Identifier: Apache-2.0
"""The benchmark's arithmetic, parsing, filter and output. Nothing here boots a guest."""

import json
import random
import subprocess
from dataclasses import replace

import pytest

from citadel_perf import (
    archive,
    covert,
    docs,
    fio,
    gateway,
    keys,
    nginx,
    profile,
    runner,
    scale,
    syscalls,
    tables,
)
from citadel_perf.model import MISS, Reading, Results, compare, percentile
from citadel_perf.workloads import CONFIGURATIONS, EVERYTHING, WORKLOADS, choose
from citadel_vm.host import CHECKOUT, Error

WRK = "  12500 requests in 1.00s, 4.1MB read\n{}Requests/sec:  {}\nTransfer/sec:      4.10MB\n"
BY_NAME = {workload.name: workload for workload in WORKLOADS}
SMALL = BY_NAME[nginx.SMALL]
CONDITIONS = {"kernel": "k", "monitor": "native", "command": "c", "processor": "p", "packages": "q"}


def results_with(labelled=102, **lists):
    figures = compare(SMALL, {"no LSM": [100], "labelled": [labelled]})
    for name in ("read", "fio, random read, 4 KiB", "fio, random read, 1 MiB"):
        figures += compare(BY_NAME[name], {"no LSM": [1000], "labelled": [1001], "Smack": [1200]})
    return Results(dict(CONDITIONS), figures, **lists)


def test_rate_becomes_instructions():
    assert nginx.instructions_per_request(WRK.format("", "12500.00")) == 80_000


@pytest.mark.parametrize(
    "output",
    [
        WRK.format("  Non-2xx or 3xx responses: 12500\n", "12500.00"),
        WRK.format("  Socket errors: connect 0, read 9, write 0, timeout 0\n", "12500.00"),
        WRK.format("", "0.00"),
        "unable to connect to 127.0.0.1:8443 Connection refused\n",
    ],
)
def test_run_with_failed_requests_does_not_count(output):
    with pytest.raises(Error, match="not every request succeeded"):
        nginx.instructions_per_request(output)


def test_transfer_is_timed_by_its_one_response():
    assert nginx.transfer_seconds("Running\ntotals: 1 5200 1250000\n", 5000) == 1.25


@pytest.mark.parametrize(
    "output",
    [
        "totals: 0 5200 0\n",
        "totals: 2 10400 1250000\n",
        "totals: 1 4999 1250000\n",
        "  Socket errors: connect 0, read 1, write 0, timeout 0\ntotals: 1 5200 1250000\n",
        "",
    ],
)
def test_broken_transfer_does_not_count(output):
    with pytest.raises(Error, match="not one whole transfer"):
        nginx.transfer_seconds(output, 5000)


def test_counted_requests_must_all_have_succeeded():
    assert nginx.instructions_per_counted_request("counted: 75348\ntotals: 9 9 9\n") == 75348
    for output in ("totals: 9 9 9\n", "counted: 75348\n  Non-2xx or 3xx responses: 1\n"):
        with pytest.raises(Error, match="not every request"):
            nginx.instructions_per_counted_request(output)


def test_memory_is_that_of_exactly_one_worker():
    status = "Name:\texe\nVmHWM:\t   20992 kB\nVmRSS:\t   10240 kB\n"
    assert gateway.peak_mib(status) == 20.5
    for count in (0, 2):
        with pytest.raises(Error, match=f"has {count} workers"):
            gateway.peak_mib(status * count)


@pytest.mark.parametrize(("ours", "added", "over"), [(1145, 9.5, False), (1146, 9.6, True)])
def test_only_the_slower_signature_is_left_out_of_what_a_key_adds(ours, added, over):
    wholes = {keys.FILE: 1000, keys.SOFT: 1100, keys.CITADEL: ours}
    handshakes = {place: keys.Cost(whole, own=600) for place, whole in wholes.items()}
    *_, total, beyond, of_server = keys.readings(handshakes, {"OpenSSL": 30, "Nettle": 80})
    assert [total.value, beyond.value] == pytest.approx([added + 5, added])
    assert (beyond.out_of_bounds, of_server.value) == (over, pytest.approx(added * 2.5))


def test_fio_log_must_have_every_block():
    log = "0, 5857, 0, 4096, 0\n1, 5919, 0, 4096, 0\n"
    assert fio.latencies(log, 2, 4096) == [5857, 5919]
    for count, size in ((3, 4096), (2, 512)):
        with pytest.raises(Error, match="did not log"):
            fio.latencies(log, count, size)


def test_reading_the_clock_is_not_counted():
    assert syscalls.costs({"hits": [1010, 2010], "clock_cost": 10}, "hits", 2) == [500, 1000]


def test_hits_ask_nothing_and_each_miss_asks():
    syscalls.check_questions({"hit_questions": 0, "miss_questions": [1, 1]})
    with pytest.raises(Error, match="1 questions during the hits"):
        syscalls.check_questions({"hit_questions": 1})
    # The total is right, but the samples are not.
    with pytest.raises(Error, match=r"2 of the misses asked \[0, 2\]"):
        syscalls.check_questions({"hit_questions": 0, "miss_questions": [1, 0, 2]})


@pytest.mark.parametrize(("blob", "own"), [(32, 16), (40, 24), (0, 0)])
def test_inode_memory_leaves_out_the_kernels_header(blob, own):
    console = f"[ 0.1] LSM: file blob size       = 8\n[ 0.1] LSM: inode blob size      = {blob}\n"
    assert scale.own_inode_bytes(console) == own


def test_inode_memory_is_not_guessed():
    with pytest.raises(Error, match="did not print"):
        scale.own_inode_bytes("[ 0.1] LSM: initializing lsm=citadel\n")


def test_samples_fall_to_the_function_that_starts_before_them():
    symbols = "ffff0200 t second\nffff0100 T first\nffff0180 d data\n         w missing\n"
    counts = profile.by_function("ffff0100 1\nffff01ff 2\nffff0200 4\n0 8\n", symbols)
    assert counts == {"first": 3, "second": 4, profile.USER_SPACE: 8}


def test_wrong_bits_are_counted():
    assert covert.wrong_share(b"\x00\xff", b"\x00\xff") == 0
    assert covert.wrong_share(b"\x00\xff", b"\x01\x7f") == 2 / 16
    with pytest.raises(Error, match="1 bytes were received for the 2"):
        covert.wrong_share(b"\x00\x01", b"\x01")


@pytest.mark.parametrize("guess", [bytes(16), b"\xff" * 16, random.Random(1).randbytes(16)])
def test_guessing_is_not_receiving(guess):
    with pytest.raises(Error, match="nothing got through"):
        covert.wrong_share(random.Random(2).randbytes(16), guess)


@pytest.mark.parametrize(("wrong", "useful"), [(0, 1), (0.01, 0.919), (0.11, 0.5), (0.5, 0)])
def test_errors_cost_more_than_the_wrong_bits(wrong, useful):
    assert covert.useful_share(wrong) == pytest.approx(useful, abs=0.001)


def test_percentile_is_a_sample():
    assert percentile(range(1000, 0, -1), 99) == 990
    assert percentile([3, 1, 2], 99) == 3


def test_medians_are_held_to_their_bounds():
    samples = {"no LSM": [99, 100, 900], "unlabelled": [1, 102, 104], "labelled": [102.5, 0, 900]}
    figures = compare(SMALL, samples)
    assert [figure.overhead_percent for figure in figures] == pytest.approx([0, 2, 2.5])
    assert [figure.too_costly for figure in figures] == [False, True, False]
    assert tables.overheads(figures).count("EXCEEDED") == 1


def test_times_peers_and_misses_have_no_bounds():
    times = compare(SMALL, {"no LSM": [100], "labelled": [200]}, "nanoseconds")
    others = compare(BY_NAME["read"], {"no LSM": [100], "SELinux": [200], MISS: [4000]})
    assert not any(figure.too_costly for figure in times + others)


@pytest.mark.parametrize(
    ("name", "labelled", "unlabelled"),
    [
        (nginx.SMALL, 2.5, 1.5),
        ("nginx, large transfer", 1, 0.5),
        ("fio, random write, 64 KiB", 1, 0.5),
        ("TCP between threads, 1 MiB", 1, 0.5),
        ("fio, sequential read, 4 KiB", 3, 1.5),
        ("UNIX write + read", 8, 3),
        ("open + close", 10, 7),
        ("fork", 8, 3),
    ],
)
def test_bound_is_where_the_run_starts_to_fail(name, labelled, unlabelled):
    for excess, expected in ((0, []), (1, [f"{name} (unlabelled)", f"{name} (labelled)"])):
        samples = {
            "no LSM": [1000],
            "unlabelled": [1000 + 10 * unlabelled + excess],
            "labelled": [1000 + 10 * labelled + excess],
        }
        assert Results({}, compare(BY_NAME[name], samples)).exceeded() == expected


@pytest.mark.parametrize(
    ("relation", "failing"), [("at most", [3]), ("under", [2, 3]), ("at least", [1])]
)
def test_readings_are_held_to_their_bounds(relation, failing):
    readings = [Reading(str(value), value, "", 2, relation) for value in (1, 2, 3)]
    assert Results({}, readings=readings).exceeded() == list(map(str, failing))


@pytest.mark.parametrize(
    ("labelled", "failing"),
    [
        (999, []),
        (1000, ["AppArmor", "SELinux", "Smack"]),
        (1003, ["AppArmor", "SELinux", "Smack"]),
        (1004, ["Landlock", "AppArmor", "SELinux", "Smack"]),
    ],
)
def test_labelled_nginx_must_be_near_landlock_and_ahead_of_the_other_peers(labelled, failing):
    samples = {each.name: [1000] for each in CONFIGURATIONS} | {"labelled": [labelled]}
    readings = runner.against_peers(compare(SMALL, samples))
    assert [one.name.split()[-1] for one in readings if one.out_of_bounds] == failing


def names(chosen):
    return [one.name for one in chosen]


def test_everything_is_chosen_by_default():
    choice = choose([], [], quick=False)
    assert choice.configurations == list(CONFIGURATIONS)
    chosen = names([*choice.workloads, *choice.host_probes, *choice.probes])
    assert chosen == names(EVERYTHING)
    assert len(set(chosen)) == len(chosen)


def test_filter_takes_names_groups_and_patterns():
    choice = choose(["OPEN", "nginx", "fio, random read, * MiB"], ["Smack,labelled"], quick=False)
    assert names(choice.configurations) == ["no LSM", "labelled", "Smack"]
    assert names(choice.workloads) == [
        nginx.SMALL,
        "nginx, large transfer",
        "open",
        "fio, random read, 1 MiB",
    ]
    assert not choice.probes
    assert not choice.host_probes


def test_probe_brings_the_workload_that_it_is_compared_with():
    choice = choose(["round trip"], [], quick=False)
    assert (names(choice.probes), names(choice.workloads)) == (["round trip"], ["open + close"])
    assert names(choice.configurations) == ["no LSM"]


def test_quick_form_drops_sizes_unless_they_are_asked_for():
    name = "fio, random read, 16 KiB"
    assert name not in names(choose(["fio"], [], quick=True).workloads)
    assert names(choose([name], [], quick=True).workloads) == [name]


@pytest.mark.parametrize(
    ("patterns", "configurations", "complaint"),
    [
        (["open", "opne"], [], "no workload matches 'opne'"),
        ([], ["labelled,tomoyo"], "no configuration 'tomoyo'"),
        (["scale"], ["peers"], "need the configuration 'labelled'"),
    ],
)
def test_filter_that_matches_nothing_is_an_error(patterns, configurations, complaint):
    with pytest.raises(Error, match=complaint):
        choose(patterns, configurations, quick=False)


def test_json_keeps_the_keys_of_its_version_and_reads_back():
    results = results_with(readings=[Reading("r", 1, "u", 2, "under")], skipped=["s"])
    document = json.loads(archive.as_json(results))
    assert document.items() >= {"version": 1, "kernel": "k", "monitor": "native"}.items()
    released = {
        "workload": "nginx, 100-byte responses",
        "configuration": "labelled",
        "unit": "instructions per request",
        "samples": [102],
        "median": 102,
        "overhead_percent": 2,
        "bound_percent": 2.5,
    }
    assert document["figures"][1].items() >= released.items()
    assert archive.from_json(archive.as_json(results)) == results


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 2}'])
def test_other_json_is_refused(text):
    with pytest.raises(Error, match="results"):
        archive.from_json(text)


def test_table_tells_a_miss_from_what_cannot_miss():
    figures = compare(BY_NAME["read"], {"no LSM": [10], "labelled": [11], MISS: [500, 600, 9000]})
    figures += compare(BY_NAME["close"], {"no LSM": [10], "labelled": [11]})
    read, close = tables.percentiles(figures).splitlines()[2:]
    assert "600 / 9,000" in read
    assert "cannot miss" in close


def test_readings_from_before_covert_channels_were_measured_read_back():
    results = results_with(readings=[Reading("r", 1, "u")])
    document = json.loads(archive.as_json(results))
    del document["readings"][0]["wrong_percent"]
    assert archive.from_json(json.dumps(document)) == results


@pytest.fixture
def pages(tmp_path, monkeypatch):
    """Has docs.update() write to copies of its pages, and gives a function that reads them."""
    names = ("PERFORMANCE", "MEASUREMENTS", "THREAT_MODEL")
    for name in names:
        (tmp_path / name).write_text(getattr(docs, name).read_text())
        monkeypatch.setattr(docs, name, tmp_path / name)
    monkeypatch.setattr(docs.plots, "draw", lambda _figures, folder: [folder / "fio.svg"])
    return lambda: tuple((tmp_path / name).read_text() for name in names)


def leak(rate):
    return Reading("leak by locking", rate, "bytes a second", 128, "under", wrong_percent=1.5)


def generated(page):
    return page.partition(docs.START)[2].partition(docs.END)[0]


def rows_of(page):
    """The first cell of each row in the generated tables, their heads included."""
    rows = (line for line in generated(page).splitlines() if line.startswith("| "))
    return [cell for row in rows if (cell := row.split("|")[1].strip(" -"))]


def test_only_the_marked_part_of_each_page_is_rewritten(pages):
    before = pages()
    docs.update(results_with(labelled=177, readings=[leak(77)]))
    for old, new in zip(before, pages(), strict=True):
        assert generated(new) != generated(old)
        assert new.startswith(old.partition(docs.START)[0])
        assert new.endswith(old.partition(docs.END)[2])
    assert "+77.0% EXCEEDED" in pages()[0]
    assert [page.count("](plots/") for page in pages()] == [1, 0, 0]
    docs.update(results_with())
    assert "+77.0%" not in pages()[0]


def test_page_without_its_markers_stops_the_update(pages):
    docs.PERFORMANCE.write_text("# Performance\n")
    before = pages()
    with pytest.raises(Error, match="lacks the lines"):
        docs.update(results_with(readings=[leak(77)]))
    assert pages() == before


def test_headline_figures_are_apart_from_the_rest(pages):
    results = results_with(readings=[Reading("a reading", 1, "u")], skipped=["one", "two"])
    results.figures[2:2] = compare(BY_NAME["bind"], {"no LSM": [100], "labelled": [120]})
    results.wall_clock_figures = compare(SMALL, {"no LSM": [7], "labelled": [8]}, "nanoseconds")
    docs.update(results)
    performance, measurements, _ = pages()
    assert rows_of(performance) == ["nginx", nginx.SMALL, "system calls", "read"]
    assert rows_of(measurements) == [
        *("system calls", "bind"),
        *("median / 99th percentile", "bind", "read"),
        *("fio", "fio, random read, 4 KiB", "fio, random read, 1 MiB"),
        *("nginx", nginx.SMALL),
        *("also", "a reading"),
    ]
    assert "## nginx, wall clock\n" in measurements
    assert "Skipped: one\n\nSkipped: two\n" in measurements


def test_rates_of_leaks_stand_in_the_threat_model_alone(pages):
    docs.update(results_with(labelled=177, readings=[leak(987_654)]))
    performance, measurements, threats = pages()
    (row,) = (line for line in threats.splitlines() if "which public file it locks" in line)
    assert [cell.strip() for cell in row.split("|")[3:6]] == [
        "990,000",
        "1.5%",
        "under 128 EXCEEDED",
    ]
    assert "+77.0%" in performance
    assert "990,000" not in performance + measurements
    assert "987,654" not in performance + measurements


def test_gateways_table_stands_among_the_headlines(pages):
    costs = {"direct": 90_000, "tinyproxy": 200_000, "gateway": 320_000}
    readings = [
        Reading("a connection", 1.6, "times tinyproxy's", 1.5, costs=costs),
        Reading("its memory", 20.5, "MiB", 100, "under", costs={}),
    ]
    docs.update(archive.from_json(archive.as_json(results_with(readings=readings))))
    performance, measurements, _ = map(generated, pages())
    rows = performance.partition("### Gateway\n")[2].strip().splitlines()[2:]
    assert [";".join(cell.strip() for cell in row.split("|")[1:-1]) for row in rows] == [
        "a connection;90,000;200,000;320,000;1.6 times tinyproxy's;at most 1.5 EXCEEDED",
        "its memory;;;;20.5 MiB;under 100",
    ]
    assert "a connection" not in measurements


def test_costs_of_boxes_stand_on_their_page_alone(pages, tmp_path, monkeypatch):
    page = tmp_path / "box.md"
    page.write_text(docs.BOX.read_text())
    monkeypatch.setattr(docs, "BOX", page)
    before = pages()
    join = Reading("a join", 1.25, "s", 1, group="boxes")
    results = Results(CONDITIONS | {"kvm": False}, readings=[join])
    docs.update(archive.from_json(archive.as_json(results)))
    assert pages() == before
    assert rows_of(page.read_text()) == ["boxes", "a join"]
    assert ", emulated, on " in generated(page.read_text())
    assert "at most 1 EXCEEDED" in generated(page.read_text())


@pytest.mark.parametrize(
    ("results", "changed"),
    [
        (Results(dict(CONDITIONS), compare(SMALL, {"no LSM": [100]})), [True, False, False]),
        (Results(dict(CONDITIONS), readings=[Reading("r", 1, "u")]), [False, True, False]),
        (Results(dict(CONDITIONS), readings=[leak(77)]), [False, False, True]),
        (results_with(), [True, True, False]),
    ],
)
def test_page_that_nothing_was_measured_for_is_kept(pages, results, changed):
    before = pages()
    docs.update(results)
    assert [old != new for old, new in zip(before, pages(), strict=True)] == changed


def test_failed_run_changes_no_page(pages):
    before = pages()
    with pytest.raises(Error, match="part of the run failed"):
        docs.update(results_with(readings=[leak(77)], errors=["nothing got through"]))
    assert pages() == before


@pytest.mark.parametrize(
    ("results", "complaint"),
    [
        (results_with(), None),
        (results_with(labelled=104), "over the bound: nginx, 100-byte responses (labelled)"),
        (results_with(readings=[leak(128)]), "over the bound: leak by locking"),
        (replace(results_with(), errors=["Smack is not enforcing"]), "failed: Smack is not"),
    ],
)
def test_run_fails_only_after_writing_its_output(tmp_path, results, complaint):
    (tmp_path / "bench.json").write_text(archive.as_json(results))
    command = [CHECKOUT / "perf/run", "--from", tmp_path / "bench.json", "--report", tmp_path]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == bool(complaint), run.stderr
    assert not complaint or complaint in run.stderr
    assert run.stdout == (tmp_path / "table.md").read_text() == tables.everything(results)
    for name, text in (("nginx", "100-byte"), ("system-calls", "Smack"), ("fio", "1 MiB")):
        assert text in (tmp_path / f"{name}.svg").read_text()
