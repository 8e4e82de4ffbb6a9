# SPDX-License-Identifier: Apache-2.0
"""libcitadel-ifc as a programmer meets it."""

import os
import re
import subprocess

import pytest
from nacl.signing import SigningKey

EXAMPLE = """
#include <citadel/citadel.h>
#include <stdio.h>

int main(void)
{
    struct citadel_label *label;

    return citadel_label_fd(-1, &label) < 0 && puts(citadel_reason()) > 0 ? 0 : 1;
}
"""


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def outcomes(text):
    return {call: rest for call, *rest in (line.split(" ", 2) for line in text.splitlines())}


@pytest.mark.parametrize(
    ("library", "option"), [("libcitadel-ifc.so.0", "--dynamic"), ("libcitadel-ifc.a", "-g")]
)
def test_exactly_the_header_is_exported(build_dir, checkout, library, option):
    header = (checkout / "client-lib/include/citadel/citadel.h").read_text()
    declared = set(re.findall(r"^\w[\w *]*?(citadel_\w+)\(", header, re.M))
    symbols = output("nm", option, "--defined-only", build_dir / "lib" / library)
    assert set(re.findall(r" [B-Z] (\w+)", symbols)) == declared
    assert "citadel_why" in declared


@pytest.mark.parametrize(
    ("compiler", "static"),
    [("cc -std=c99", False), ("cc -std=c99 -static", True), ("c++ -xc++", False)],
)
def test_building_with_pkg_config(build_dir, tmp_path, compiler, static):
    env = os.environ | {
        "PKG_CONFIG_PATH": str(build_dir / "lib/pkgconfig"),
        "LD_LIBRARY_PATH": str(build_dir / "lib"),
    }
    flags = output(
        "pkg-config", "--cflags", "--libs", *["--static"] * static, "citadel-ifc", env=env
    )
    (tmp_path / "example.c").write_text(EXAMPLE)
    strict = ("-Wall", "-Wextra", "-pedantic", "-Werror")
    output(*compiler.split(), *strict, "example.c", *flags.split(), cwd=tmp_path)
    assert output(tmp_path / "a.out", env=env) == "descriptor -1 is not open\n"


@pytest.mark.usefixtures("without_citadel")
def test_every_call_fails_alike_without_citadel(sanitized_dir):
    calls = outcomes(output(sanitized_dir / "tests/library-client", "every-call", input=""))
    assert len(calls) == 23
    for outcome in calls.values():
        assert outcome == [
            "ENOSYS",
            "this kernel is not running Citadel (there is no /dev/citadel)",
        ]


def test_misuse(site):
    calls = outcomes(site.run("library-client misuse").stdout)
    assert {call: error for call, (error, _) in calls.items()} == {
        "unsized": "EINVAL",
        "later_unused": "OK",
        "later_used": "EINVAL",
        "wrong_flag": "EINVAL",
        "uncounted": "EINVAL",
        "closed_fd": "EBADF",
        "too_large": "EMSGSIZE",
        "long_nonce": "EINVAL",
        "closed_repair": "EBADF",
        "no_privilege": "EINVAL",
        "no_pidfd": "EBADF",
        "never_given": "ENOENT",
        "give_up_nothing": "EINVAL",
        "no_token": "EINVAL",
        "no_flows": "OK",
        "no_address": "EINVAL",
        "closed_flow": "EBADF",
        "closed_publish": "EBADF",
    }


def test_threads_and_children_each_get_their_own_reply(site, build_dir):
    # The sanitizers' allocator, unlike libc's, can deadlock after a fork among threads.
    assert site.run([build_dir / "tests/library-client", "threads"]).stdout == "8 finished\n"


def test_tags_tokens_and_delegations_from_threads_and_children(site):
    site.apply(f"""
        INSERT INTO tags (name) VALUES ('job/*');
        INSERT INTO grants (who, tag, privilege) VALUES ('user:alice', 'job/*', 'create'),
            ('key:{bytes(SigningKey(bytes(32)).verify_key).hex()}', 'job/*', 'add');
    """)
    *lines, last = site.run("library-client tags").stdout.splitlines()
    assert last == "8 finished"
    # Threads share their process's numbers, and each child starts afresh.
    assert sorted(int(line.split()[1]) for line in lines) == [1, 1, 1, 1, 1, 2, 3, 4, 5]


def test_reserving_more_flows_than_one_request_takes(site):
    ports = [3000, 3255, 3256, 3511, 3512, 3599]
    site.apply(
        "".join(
            "INSERT INTO releases (who, tag, destination) VALUES ('user:alice', 'medical', "
            f"'connect:{'[::1]' if port % 2 else '127.0.0.1'}:{port}');"
            for port in ports
        )
    )
    assert [*map(int, site.run("library-client reserve medical").stdout.split())] == ports


def test_a_change_is_refused_while_a_shared_mapping_would_leak(site):
    calls = outcomes(site.run("echo >file && library-client mapping draft file").stdout)
    assert calls["mapped"][0] == "EBUSY"
    assert "mapping" in calls["mapped"][1]
    assert (calls["with"], calls["without"]) == (["draft"], ["none"])
