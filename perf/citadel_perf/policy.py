# SPDX-License-Identifier: Apache-2.0
"""Citadel's policy in the guest. guest/labels.c relies on its tags."""

from citadel_vm.guest import Guest

from .places import CANARY, HTTP_PORT, LINES, NGINX, RELEASED, TCP_PORT, USER

LOW = "bench/low"
HIGH = "bench/high"
NUMBERED_TAGS = 128
FILE = "/root/policy.sql"
TIMEOUT = 3600

_WHO = f"'user:{USER}'"
_NUMBERED = ", ".join(f"('bench/{number}')" for number in range(NUMBERED_TAGS))
_ROWS = f"""
INSERT INTO tags (name) VALUES
    ('canary'), ('open'), ('bench/*'), ('{LOW}'), ('{HIGH}'), {_NUMBERED};
INSERT INTO paths (path, tag) VALUES ('{CANARY}', 'canary');
INSERT INTO grants (who, tag, privilege) VALUES
    ({_WHO}, 'canary', 'add'),
    ({_WHO}, 'open', 'add'), ({_WHO}, 'open', 'remove'),
    ({_WHO}, 'bench/*', 'add'), ({_WHO}, 'bench/*', 'remove');
INSERT INTO releases (who, tag, destination) VALUES
    ({_WHO}, 'open', 'anywhere'),
    ({_WHO}, 'bench/*', 'output'),
    ({_WHO}, 'bench/*', 'directory:{RELEASED}'),
    ({_WHO}, 'bench/*', 'directory:{LINES}'),
    ({_WHO}, 'bench/*', 'accept:{TCP_PORT}'),
    ({_WHO}, 'bench/*', 'connect:127.0.0.1:{TCP_PORT}');
"""
SERVING = f"""
INSERT INTO releases (who, program, tag, destination)
VALUES ({_WHO}, '{NGINX}', 'bench/*', 'accept:{HTTP_PORT}');
"""


def release(destination: str) -> str:
    row = f"({_WHO}, 'bench/*', '{destination}')"
    return f"INSERT INTO releases (who, tag, destination) VALUES {row};\n"


def lease(seconds: int) -> str:
    return f"INSERT INTO settings (name, value) VALUES ('lease_seconds', {seconds});\n"


def numbers(count: int) -> str:
    """What to put before an INSERT, for it to select from the table n(i) of 0 to count - 1."""
    return f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count})"


def write(guest: Guest, *more_rows: str) -> None:
    guest.write(FILE, "".join((_ROWS, *more_rows)))


def apply(guest: Guest, *more_rows: str) -> None:
    write(guest, *more_rows)
    guest.run(["citadel", "apply", FILE], timeout=TIMEOUT)
