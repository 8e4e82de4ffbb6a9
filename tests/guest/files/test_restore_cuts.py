# SPDX-License-Identifier: Apache-2.0
"""The power fails at each write of a restore: nothing is exposed, and it can be finished."""

import os
import random
from contextlib import closing

import pytest
from recorded_disk import TOP, RecordedDisk

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("CITADEL_SEED", "1"))
POLICY = """
    INSERT INTO tags (name, kind) VALUES ('a', 'secrecy'), ('b', 'secrecy'), ('v', 'integrity');
    INSERT INTO grants (who, tag, privilege) SELECT 'user:root', name, 'add' FROM tags;
    INSERT INTO releases (who, tag, destination)
    VALUES ('user:root', 'a', 'backup'), ('user:root', 'b', 'backup');
"""
FILES = ("open", "lone", "a/one", "a/b/two", "a/b/three", "v/tool")
PATHS = (".", "a", "a/b", "v", *FILES)
MAKE = f"""
    mkdir -p /srv/tree/a/b /srv/tree/v && cd /srv/tree
    for file in {" ".join(FILES)}; do yes $file | head -n 3000 >$file; done
    citadel label -r --add b a/b lone && citadel label -r --add a a && citadel label -r --add v v
    citadel backup /srv/tree -o /srv/archive
"""
RESTORE = "citadel restore --only /srv/tree /srv/archive"


def summary(found):
    """A folder's content is its blocks, which differ if its files were written again."""
    return {
        path: (file.label, file.content if path.endswith(FILES) else None)
        for path, file in found.items()
    }


def test_a_cut_at_any_write_of_a_restore(new_guest, tmp_path):
    disk, rng = RecordedDisk(tmp_path), random.Random(SEED)
    disk.make("has_journal")
    paths = [f"{TOP}/new/{path}" for path in PATHS]
    with closing(new_guest(recorded_disk=disk.image)) as guest:
        guest.run("citadel apply -", input=POLICY)
        guest.run(["sh", "-ec", MAKE])
        guest.run(f"mkdir {TOP} && mount -o commit=600,noinit_itable /dev/vdc {TOP}")
        guest.run(f"{RESTORE} {TOP}/new")
        entries = disk.entries()
        final = disk.cut(entries, rng, paths)
        assert len({found.label for found in final.values()}) == 5
        assert len(final) == len(paths)

        unfinished = {}
        for count in range(len(entries)):
            found = disk.cut(entries[:count], rng, paths)
            top = found.get(paths[0])
            if not top or len(found) == 1 or found == final:
                continue
            assert top.label not in {file.label for file in final.values()}
            settled = [path for path, file in found.items() if file.label != top.label]
            assert all(found[path] == final[path] for path in settled)
            unfinished[len(settled)] = (tmp_path / "cut").read_bytes()
        assert {0, len(paths) - 1} < set(unfinished)

        guest.run("sync")
        for image in unfinished.values():
            guest.power_off()
            disk.image.write_bytes(image)
            guest.boot()
            guest.run(f"mkdir {TOP} && mount /dev/vdc {TOP}")
            assert guest.run(f"cat {TOP}/new/open", check=False).status == 1
            assert "restore has not finished" in guest.run("citadel why").stdout
            other = guest.run(f"citadel restore /srv/archive {TOP}/new", check=False)
            assert "only with the same archive and --only" in other.stderr
            guest.run(f"{RESTORE} {TOP}/new && umount {TOP}")
            assert summary(disk.read(disk.image, paths)) == summary(final)
