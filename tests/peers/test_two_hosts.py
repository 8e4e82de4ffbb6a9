# SPDX-License-Identifier: Apache-2.0
"""The main path between two hosts. The other files here take the rest, and are slow."""

from cluster import ECHO
from lab import MARKER


def test_a_network_spans_two_hosts_until_the_row_goes(pair):
    north, south = pair.hosts
    with pair.hub.recording() as frames:
        here, there = pair.linked()
        for kind in ("tcp", "udp"):
            assert here.echo(south.alias, ECHO, MARKER, kind) == MARKER
            assert there.echo(north.alias, ECHO, MARKER, kind) == MARKER
    assert there.heard()[-1] == [here.resolve(north.alias), MARKER]
    assert frames
    assert not any(MARKER.encode() in frame for frame in frames)

    stream = here.connect(south.alias, ECHO)
    north.apply(north.row(), south.row())
    assert here.failure("say", stream, "too late", patience=1)
    assert here.failure("connect", south.alias, ECHO) == "EACCES"
    assert "too late" not in there.texts()
    assert north.why()["destination"] == "peer:south"
