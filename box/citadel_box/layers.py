# SPDX-License-Identifier: Apache-2.0
"""Which version of a file a layer's own was made from.

The host's record moves on when a newer version is brought in below the layer. If it were all
that counted, publishing from the layer would undo that version and see no conflict. So the index
keeps each version that a record leaves behind, for each layer, until it is known to hide nothing.
"""

from .index import Index
from .porter import Porter


def catch_up(porter: Porter, index: Index, *, fresh: bool = False) -> None:
    """Call it before the layer is written to or compared."""
    paths = list(index.bases(porter.label)) if porter.layered else []
    if paths:
        above, below = porter.look(paths, fresh=fresh), porter.direct().look(paths)
        same = (path for path in paths if above[path].ctime == below[path].ctime)
        index.drop_bases(porter.label, same)


def prepare(porter: Porter, index: Index, *, fresh: bool) -> None:
    """For a run."""
    if porter.layered:
        index.add_layer(porter.label)
        catch_up(porter, index, fresh=fresh)
