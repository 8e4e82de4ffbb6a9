# SPDX-License-Identifier: Apache-2.0
"""A tree with every kind of file and label, and a way to say whether two trees are the same."""

ROWS = """
    INSERT INTO conflicts (tag, other) VALUES ('medical', 'payroll');
    INSERT INTO grants (who, tag, privilege) SELECT 'user:root', name, 'add' FROM tags;
"""
BACKUP_ROWS = """
    INSERT INTO releases (who, tag, destination)
    SELECT 'user:root', name, 'backup' FROM tags WHERE kind = 'secrecy';
"""
OUTPUT_ROWS = """
    INSERT INTO releases (who, tag, destination)
    SELECT 'user:root', name, 'output' FROM tags WHERE kind = 'secrecy';
"""

# Each name or content that must not be shown has SECRET in it.
MAKE = r"""
    set -e
    mkdir -p tree/open tree/ward/SECRET-room tree/pay tree/checked && cd tree
    echo plain >open/plain && echo SECRET-lone >open/lone && ln -s ../ward open/link
    echo '#!/bin/sh' >checked/tool && chown alice:bob checked/tool && chmod 6750 checked/tool
    echo SECRET-wage >pay/SECRET-wages
    cd ward
    echo SECRET-chart >SECRET-chart && ln SECRET-chart SECRET-room/again
    ln SECRET-chart ../open/too
    echo SECRET-draft >SECRET-room/draft && ln SECRET-room/draft zz-draft
    seq 40000 >long && : >empty && mkfifo fifo && ln -s SECRET-target dangling
    truncate -s 300M holes void && echo middle | dd of=holes bs=1M seek=100 conv=notrunc status=none
    for name in "$(printf 'new\nline\033[2J')" "$(printf 'e\314\201 \377')" "$(printf %0200d 7)"; do
        echo odd >"$name" && ln -s "$name" "to $name"
    done
    truncate -s 1M "$(printf 'sparse \303\251')"
    setfattr -n user.note -v SECRET-xattr long && setfattr -n 'user.a=b%41 é' -v 0x00ff00 long
    setfattr -n user.empty long && setfattr -n user.folder -v yes SECRET-room
    setfacl -m u:bob:r,g:alice:rw SECRET-chart && setfacl -d -m u:bob:rx SECRET-room
    chown -h bob:alice long dangling && chmod 0 empty && chmod 3770 SECRET-room
    cd .. && find . -exec touch -h -d '2001-02-03 04:05:06.123456789' {} +
    citadel label --add draft ward/SECRET-room/draft
    citadel label -r --add medical ward open/lone 2>/dev/null
    citadel label -r --add payroll pay && citadel label -r --add vetted checked
"""

# One process cannot have both of the conflicting tags.
SHOW = r"""
    cd "$0" && citadel ls . * open/* checked/* || exit
    show='find "$@" -print0 | LC_ALL=C sort -z >$TMPDIR/all
        xargs -0 -a $TMPDIR/all stat -c "%N %F %a %u %g %h %y"
        find "$@" -type f -printf "%p %s %k\n" | LC_ALL=C sort
        find "$@" -type f -size -2048k -print0 | LC_ALL=C sort -z | xargs -0 cksum
        xargs -0 -a $TMPDIR/all getfattr -h -d -e hex -m "^user|^system"'
    citadel run --secrecy payroll -- sh -ec "$show" - pay checked &&
    citadel run --secrecy medical --secrecy draft -- sh -ec "$show"'
        citadel ls ward/* ward/SECRET-room/*
        dd if=ward/holes bs=1M skip=100 count=1 status=none | cksum
    ' - open ward
"""


def describe(run, tree):
    """All that a backup keeps of the tree. The policy must have OUTPUT_ROWS."""
    text = run(["sh", "-c", SHOW, tree]).stdout
    assert "SECRET-wages" in text
    assert "posix_acl_default" in text
    return text
