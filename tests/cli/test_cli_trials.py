# SPDX-License-Identifier: Apache-2.0
"""Rows of `trials`, as `citadel check` takes them."""

import json

import pytest

TAGS = "INSERT INTO tags (name) VALUES ('medical');\n"


def trial(values):
    return f"{TAGS}INSERT INTO trials (who, tag, until) VALUES ({values});"


def test_a_trial_is_listed_and_warned_of(check):
    report = json.loads(check(trial("'user:7', 'medical', '2099-01-01'"), "--json").stdout)
    (row,), (warning,) = report["trials"], report["warnings"]
    assert (row["who"], row["tag"], row["until"]) == ("user:7", "medical", "2099-01-01T00:00:00Z")
    assert (warning["line"], warning["kind"]) == (2, "wide")
    assert "nothing protects medical" in warning["message"]


def test_a_trial_that_has_ended_is_void(check):
    report = json.loads(check(trial("'user:7', 'medical', '2001-01-01'"), "--json").stdout)
    assert [warning["kind"] for warning in report["warnings"]] == ["void"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("'user:7', 'medical', NULL", "a row of trials needs a value for until"),
        ("'user:7', 'medical', 'soon'", "until 'soon' is not a date"),
        ("'user:7', 'medicl', '2099-01-01'", "unknown tag 'medicl'"),
        ("'7', 'medical', '2099-01-01'", "who must be"),
    ],
)
def test_a_bad_row_is_an_error(check, values, message):
    assert f"p.sql:2: {message}" in check(trial(values), status=1).stderr
