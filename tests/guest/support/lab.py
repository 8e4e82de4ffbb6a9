# SPDX-License-Identifier: Apache-2.0
"""A guest for real programs, under a policy that has only `add` and a release to `output`."""

import json
from itertools import count
from textwrap import dedent

from sites import OTHER, SECRET, release, row

from citadel_vm.host import CHECKOUT

MARKER = "P-1042,asthma"
TIMEOUT = 900
RUN = ["citadel", "run", "--secrecy", SECRET]
ISOLATE = [*RUN, "--isolate"]
POLICY = "\n".join(
    (
        row("tags", name=SECRET),
        row("tags", name=OTHER),
        *(
            line
            for who in ("user:alice", "user:root")
            for tag in (SECRET, OTHER)
            for line in (
                row("grants", who=who, tag=tag, privilege="add"),
                release("output", tag, who),
            )
        ),
    )
)


class Lab:
    def __init__(self, guest):
        self.guest = guest
        self._numbers = count(1)
        self.rows = None
        self.apply()

    def apply(self, *rows):
        """Put these rows in force, on top of the policy above."""
        self.rows = rows
        return self.guest.run(["citadel", "apply", "-"], input="\n".join((POLICY, *rows)))

    def reset(self):
        if self.rows:
            self.apply()

    def name(self, inside="/srv"):
        """A path that nothing has had before."""
        return f"{inside}/lab{next(self._numbers)}"

    def folder(self, *tags, user="alice", inside="/srv"):
        """A new folder of the user's, with the marker in its file `records`."""
        path = self.name(inside)
        script = f"mkdir -m 755 {path} && echo {MARKER} >{path}/records && chown -R {user}: {path}"
        labelling = "".join(f" && citadel label -r --add {tag} {path}" for tag in tags)
        self.guest.run(script + labelling)
        return path

    def copy_citadel(self):
        """A `citadel` below /srv. The guest's own helper is in no folder that a row could name."""
        copy = self.name()
        self.guest.run(
            f"""mkdir {copy} && cp -r --parents bin/citadel libexec {copy}
            setcap $(cat ../isolate/capabilities) {copy}/libexec/*/citadel-isolate""",
            cwd=CHECKOUT / "build",
        )
        return f"{copy}/bin/citadel"

    def sh(self, script, under=(), *, user="alice", status=0, cwd="/", **options):
        """Run a bash script, under a command such as RUN. None is any status."""
        command = ["bash", "-e", "-o", "pipefail", "-c", dedent(script)]
        result = self.guest.run(
            [*under, *(["--"] if under else []), *command],
            **{"user": user, "cwd": cwd, "check": False, "timeout": TIMEOUT, **options},
        )
        if status is not None and result.status != status:
            why = self.guest.run("citadel why -n 4", check=False).stdout
            raise AssertionError(f"status {result.status}\n{result.stdout}{result.stderr}\n{why}")
        return result

    def out(self, script, under=(), **options):
        """What a script prints. It must not fail or complain."""
        result = self.sh(script, under, **options)
        assert result.stderr == "", result.stderr
        return result.stdout

    def json(self, script, under=(), **options):
        return json.loads(self.sh(script, under, **options).stdout)

    def why(self, user="alice"):
        """The latest refusal."""
        return self.json("citadel why --json", user=user)[0]

    def tags(self, path, under=(), **options):
        return self.json(f"citadel ls --json {path}", under, **options)[0]["secrecy"]

    def leaks(self, text, *places):
        """The files there in which an unlabelled root finds the text."""
        return self.sh(
            f"grep -rlF -D skip '{text}' {' '.join(places)}", user="root", status=None
        ).stdout
