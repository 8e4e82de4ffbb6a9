# SPDX-License-Identifier: Apache-2.0
"""Results as JSON, with every sample. Keys may be added to a version, but not changed."""

import json
from dataclasses import asdict

from citadel_vm.host import Error

from .model import Figure, Reading, Results

FORMAT_VERSION = 1


def as_json(results: Results) -> str:
    lists = asdict(results)
    conditions = lists.pop("conditions")
    document = {"version": FORMAT_VERSION, **conditions, **lists, "exceeded": results.exceeded()}
    return json.dumps(document, indent=2) + "\n"


def from_json(text: str) -> Results:
    try:
        document = json.loads(text)
        if document.pop("version") != FORMAT_VERSION:
            raise Error(f"the results are not of version {FORMAT_VERSION}")
        del document["exceeded"]
        return Results(
            figures=[Figure(**one) for one in document.pop("figures")],
            wall_clock_figures=[Figure(**one) for one in document.pop("wall_clock_figures")],
            readings=[Reading(**one) for one in document.pop("readings")],
            skipped=document.pop("skipped"),
            errors=document.pop("errors"),
            conditions=document,
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Error(f"these are not the benchmark's results: {error!r}") from None
