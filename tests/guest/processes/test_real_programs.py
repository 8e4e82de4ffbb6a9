# SPDX-License-Identifier: Apache-2.0
"""Real programs work under a label, with no release but `output`."""

import os
from itertools import count
from textwrap import dedent

import pytest
from sites import endorsement, release

POLICY = """
INSERT INTO tags (name, kind) VALUES ('secret', 'secrecy'), ('trusted', 'integrity');
INSERT INTO grants (who, tag, privilege) SELECT 'user:root', name, 'add' FROM tags;
INSERT INTO grants (who, tag, privilege) SELECT 'user:alice', name, 'add' FROM tags;
INSERT INTO grants (who, tag, privilege, automatic) VALUES ('user:bob', 'secret', 'add', TRUE);
""" + release("output", "secret")
RUN = ["citadel", "run", "--secrecy", "secret"]
TIMEOUT = 300
RECORDS = "carol 3\nalice 1\nbob 2\n"


class Workshop:
    def __init__(self, guest):
        self.guest = guest
        self._numbers = count()
        self.apply()

    def apply(self, *rows):
        self.guest.run(["citadel", "apply", "-"], input="\n".join((POLICY, *rows)))

    def folder(self, tag="secret", user="alice"):
        """A new labelled folder that holds the file `records`."""
        path = f"/srv/work{next(self._numbers)}"
        script = f"mkdir {path} && cat >{path}/records && chown -R {user}: {path}"
        self.guest.run(f"{script} && citadel label -r --add {tag} {path}", input=RECORDS)
        return path

    def run(self, script, *options, user="alice", input=""):
        """What a labelled bash script prints in a new folder. It must not fail or complain."""
        script = f"cd {self.folder(user=user)}\n{dedent(script)}"
        command = [*RUN, *options, "--", "bash", "-e", "-o", "pipefail", "-c", script]
        result = self.guest.run(command, user=user, cwd="/", input=dedent(input), timeout=TIMEOUT)
        assert result.stderr == ""
        return result.stdout


@pytest.fixture(scope="module")
def workshop(new_module_guest):
    return Workshop(new_module_guest())


def test_the_work_here_is_confined(workshop):
    folder, guest = workshop.folder(), workshop.guest
    assert "Permission denied" in guest.run(f"cat {folder}/records", check=False).stderr
    printed = workshop.run("cat records; ! cp records /tmp/copy 2>&1")
    assert printed.startswith(RECORDS)
    assert "Permission denied" in printed


def test_bash_pipelines(workshop):
    script = """
        sort records | cut -d' ' -f1 | tee names | tr a-z A-Z | paste -s -d,
        diff <(sort -r names) <(tac names)
        mkfifo fifo; wc -l <records >fifo & cat fifo; wait $!
        cat <<<"$(head -n1 names)"
        coproc cat; echo asked >&"${COPROC[1]}"; read -r answer <&"${COPROC[0]}"; echo "$answer"
        yes | head -n1 >/dev/null || echo "${PIPESTATUS[@]}"
    """
    assert workshop.run(script) == "ALICE,BOB,CAROL\n3\nalice\nasked\n141 0\n"


def test_bash_job_control(workshop):
    command = [*RUN, "--", "bash", "--norc", "--noediting", "-i"]
    folder, terminal = workshop.folder(), os.terminal_size((80, 24))
    options = {"user": "alice", "env": {"PS1": "ready> ", "HISTFILE": ""}, "terminal": terminal}
    with workshop.guest.spawn(command, **options) as bash:

        def type_in(keys, until="ready> "):
            bash.write(keys)
            return bash.read_until(until)

        assert "job control" not in bash.read_until("ready> ")
        type_in(f"stty -echo; cd {folder}; mkfifo fifo\n")
        type_in("sh -c 'echo started >&2; exec cat fifo' | sh -c 'exec sort'\n", "started")
        assert "Stopped" in type_in("\x1a")
        type_in("bg\n")
        assert "Running" in type_in("jobs\n")
        assert "alice 1\r\nbob 2" in type_in("cat records >fifo; wait\n")
        type_in("sh -c 'echo started; exec sleep 600'\n", "started")
        type_in("\x03")
        assert "status 130" in type_in("echo status $?\n")
        bash.write("exit 0\n")
        assert bash.wait().status == 0


def test_python_multiprocessing(workshop):
    program = """
        import multiprocessing

        def number(line):
            return int(line.split()[1])

        def add(total, queue):
            with total.get_lock():
                total.value += queue.get()

        if __name__ == "__main__":
            with multiprocessing.Pool(2) as pool:
                numbers = pool.map(number, open("records"))
            spawn = multiprocessing.get_context("spawn")
            total, queue = spawn.Value("i", 100), spawn.Queue()
            queue.put(sum(numbers))
            child = spawn.Process(target=add, args=(total, queue))
            child.start()
            child.join()
            with multiprocessing.Manager() as manager:
                print(manager.list(numbers), total.value)
    """
    # Its semaphores are files in /dev/shm.
    printed = workshop.run("cat >job.py; python3 job.py", "--private-tmp", input=program)
    assert printed == "[3, 1, 2] 106\n"


def test_python_sqlite3(workshop):
    program = """
        import sqlite3

        for mode in ("delete", "wal"):
            writer, reader = (sqlite3.connect(f"{mode}.db") for _ in range(2))
            (chosen,) = writer.execute(f"PRAGMA journal_mode = {mode}").fetchone()
            writer.execute("CREATE TABLE records (name, number INTEGER)")
            with writer:
                rows = map(str.split, open("records"))
                writer.executemany("INSERT INTO records VALUES (?, ?)", rows)
            writer.execute("VACUUM")
            print(chosen, *reader.execute("SELECT sum(number) FROM records").fetchone())
    """
    assert workshop.run("python3 -", input=program) == "delete 6\nwal 6\n"


def test_sort_spills_to_disk(workshop):
    script = """
        seq 20000 -1 1 >numbers
        sort -n -S 64K numbers | cmp - <(seq 20000)
        ! sort -n -S 64K -T /var/tmp numbers 2>&1
    """
    # The second sort shows that there is a spill, which only a labelled folder may take.
    assert "cannot create temporary file in '/var/tmp': Permission denied" in workshop.run(script)


def test_make_and_gcc(workshop):
    script = r"""
        echo "int lines(void) { return $(wc -l <records); }" >lines.c
        echo 'int printf(const char *, ...), lines(void);' >main.c
        echo 'int main(void) { printf("%d\n", lines()); }' >>main.c
        printf 'main: main.o lines.o\nall:\n\t$(MAKE) main\n' >Makefile
        make -s -j2 CC=gcc all
        ./main
        citadel ls main
    """
    assert workshop.run(script).split() == ["3", "secrecy=secret", "main"]


def test_git(workshop):
    script = """
        export GIT_{AUTHOR,COMMITTER}_{NAME=alice,EMAIL=alice@localhost}
        git init -q -b main first; cp records first
        git -C first add records; git -C first commit -q -m one
        git clone -q first second
        echo dave 4 >>second/records; git -C second commit -q -a -m two
        git -C first pull -q --ff-only ../second
        git -C first repack -q -a -d; git -C first fsck
        git -C first log --format=%s; tail -n1 first/records
    """
    assert workshop.run(script) == "two\none\ndave 4\n"


@pytest.mark.parametrize("user", ["alice", "root"])
@pytest.mark.parametrize(
    "copy",
    [
        "cp -a --preserve=xattr $1 $2",
        "mkdir $2; tar --xattrs -C $1 -c . | tar --xattrs --xattrs-include='*' -C $2 -xp",
        "rsync -aHX $1/ $2",
    ],
    ids=["cp", "tar", "rsync"],
)
def test_a_round_trip_keeps_labels(workshop, copy, user):
    script = f"""
        mkdir -p tree/inner; cp records tree/inner; chmod 640 tree/inner/records
        ln tree/inner/records tree/hard; ln -s inner/records tree/soft
        copy() {{ {copy}; }}
        copy tree "$TMPDIR/away"; copy "$TMPDIR/away" back
        diff -r tree back; stat -c '%a %h' back/hard
        citadel ls back back/inner back/inner/records back/hard back/soft | cut -d' ' -f1
    """
    assert workshop.run(script, user=user) == "640 2\n" + "secrecy=secret\n" * 5


def test_a_client_and_a_server_in_a_private_network(workshop):
    script = """
        coproc python3 -u -m http.server --bind 127.0.0.1 8000 2>log
        read -r _ <&"${COPROC[0]}"
        exec 3<>/dev/tcp/127.0.0.1/8000
        printf 'GET /records HTTP/1.0\\r\\n\\r\\n' >&3
        tail -n3 <&3
        kill $COPROC_PID
    """
    assert workshop.run(script, "--private-net") == RECORDS


def test_a_dynamically_linked_program_under_an_integrity_label(workshop):
    guest, folder = workshop.guest, workshop.folder("trusted")
    guest.write("/srv/untrusted", "mallet 0\n")

    def sort(*arguments):
        command = ["citadel", "run", "--integrity", "trusted", "--", "sort", *arguments]
        return guest.run(command, user="alice", cwd=folder, check=False)

    assert "libc.so" in guest.run("ldd /usr/bin/sort").stdout
    assert sort("records").status == 126
    workshop.apply(*(endorsement(f"directory:{path}", "trusted") for path in ("/usr", "/etc")))
    try:
        sort("-o", "sorted", "records").check()
        assert "Permission denied" in sort("records", "/srv/untrusted").stderr
    finally:
        workshop.apply()
    assert guest.read(f"{folder}/sorted") == b"alice 1\nbob 2\ncarol 3\n"
    assert guest.run(["citadel", "ls", f"{folder}/sorted"]).stdout.startswith("integrity=trusted")
    assert guest.run(f"echo >>{folder}/sorted", user="alice", check=False).status != 0


EVENT_LOOP = """
import asyncio, os, socket, sys, threading

folder, public = sys.argv[1:]
early = open(public, "wb", buffering=0)
listener = socket.create_server(("127.0.0.1", 0))
asked, ask = os.pipe()
done = threading.Event()

def attempt(action):
    try:
        action()
    except PermissionError:
        return "refused"
    return "allowed"

def ways_out(data):
    return [
        attempt(lambda: early.write(data)),
        attempt(lambda: open(public, "ab").close()),
        attempt(lambda: socket.create_connection(listener.getsockname()).close()),
    ]

def spin():
    while not done.is_set():
        os.stat("/")

async def main():
    near, far = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=near)
    # One thread is busy, and one is blocked in the kernel.
    busy = asyncio.create_task(asyncio.to_thread(spin))
    relay = asyncio.create_task(asyncio.to_thread(lambda: far.send(os.read(asked, 99))))
    await asyncio.sleep(0.01)
    print(*ways_out(b"hello"))

    try:
        secret = await asyncio.to_thread(lambda: open(f"{folder}/records", "rb").readline())
    finally:
        done.set()
    os.write(ask, secret)
    print((await reader.readline()).decode(), end="")
    await asyncio.gather(busy, relay, asyncio.sleep(0.01))
    print(*ways_out(secret), *await asyncio.to_thread(ways_out, secret))
    with open(f"{folder}/copy", "wb") as copy:
        print(copy.write(secret))

asyncio.run(main())
"""


def test_an_event_loop_that_is_tainted_midway_goes_on_confined(workshop):
    folder, public = workshop.folder(user="bob"), "/home/bob/public"
    command = ["citadel", "run", "--", "python3", "-", folder, public]
    result = workshop.guest.run(command, user="bob", input=EVENT_LOOP, timeout=TIMEOUT)
    before, secret, after, written = result.stdout.splitlines()
    assert (before.split(), after.split()) == (["allowed"] * 3, ["refused"] * 6)
    assert (secret, written, result.stderr) == ("carol 3", "8", "")
    assert workshop.guest.read(public) == b"hello"
