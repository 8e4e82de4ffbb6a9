# SPDX-License-Identifier: Apache-2.0
"""Real programs, each unlabelled as a control and then isolated, with no release but `output`."""

from textwrap import dedent

import pytest
from images import IMAGE, IMPORT, set_up_podman
from lab import ISOLATE, MARKER, RUN
from runtimes import PATH, POSTGRES
from sites import SECRET

# Each works on the file `records` in its working folder, and ends by printing the marker.
SCRIPTS = {
    "git": """
        git config --global user.name Lab; git config --global user.email lab@example.com
        git init -q; git add .; git commit -qm first; git gc -q
        git clone -q . ~/clone; git -C ~/clone show HEAD:records
    """,
    "gcc_and_make": """
        echo '#include <stdio.h>' >a.c
        printf 'int main(void) { return puts("%s") < 0; }' $(cat records) >>a.c
        make -s -j2 a CFLAGS=-flto; ./a
    """,
    "pip_and_venv": """
        mkdir source; echo "print('$(cat records)')" >source/lab.py
        echo 'import setuptools; setuptools.setup(name="lab", py_modules=["lab"])' >source/setup.py
        python3 -m venv --system-site-packages ~/venv
        ~/venv/bin/pip install -q --no-index --no-build-isolation ./source
        cd /; ~/venv/bin/python -c 'import lab'
    """,
    "npm": """
        mkdir library; cd library; echo '{"name": "library", "version": "1.0.0"}' >package.json
        echo "module.exports = '$(cat ../records)'" >index.js; npm pack --silent >/dev/null; cd ..
        echo '{}' >package.json; npm install --silent --offline --no-audit ./library/*.tgz
        node -p 'os.networkInterfaces().lo.length && require("library")'
    """,
    "go": """
        cat >main.go <<END
        package main
        import "net"
        func main() {
            if all, err := net.Interfaces(); err != nil || len(all) == 0 { panic(err) }
            if _, err := net.Listen("tcp", "127.0.0.1:0"); err != nil { panic(err) }
            println("$(cat records)")
        }
        END
        CGO_ENABLED=0 go run -gcflags='all=-N -l' main.go 2>&1
    """,
    "java": """
        cat >Lab.java <<'END'
        public class Lab { public static void main(String[] words) throws Exception {
            java.net.NetworkInterface.getNetworkInterfaces().nextElement();
            new java.net.ServerSocket(0).close();
            java.io.File.createTempFile("lab", null);
            System.out.print(java.nio.file.Files.readString(java.nio.file.Path.of("records")));
        } }
        END
        javac -J-XX:TieredStopAtLevel=1 Lab.java; java Lab
    """,
    "multiprocessing": """
        python3 - <<'END'
        import multiprocessing
        from multiprocessing import shared_memory
        shared_memory.SharedMemory(create=True, size=4096).unlink()
        with multiprocessing.Manager() as manager, multiprocessing.Pool(2) as pool:
            print("".join(manager.list(pool.map(str, open("records").read().strip()))))
        END
    """,
    "sqlite": """
        sqlite3 ~/lab.db 'pragma journal_mode = wal' 'create table t(a, b)' >/dev/null
        sqlite3 ~/lab.db '.import --csv records t'
        sqlite3 -csv ~/lab.db vacuum 'select * from t'
    """,
    "postgresql": """
        initdb -N -A trust pg >/dev/null; pg_ctl -s -w -t 300 -D pg -l log -o '-k /tmp' start
        export PGHOST=127.0.0.1 PGDATABASE=postgres
        pgbench -qi 2>/dev/null; pgbench -n -c 2 -t 20 | grep -q 'processed: 40/40'
        psql -qAt -F , -c 'create table t(a text, b text)' -c '\\copy t from records csv' \
            -c 'table t'
        pg_ctl -s -D pg stop
    """,
    "redis": """
        (exec -a redis-server $(realpath /usr/bin/redis-check-rdb) --appendonly yes >log) &
        until redis-cli ping &>/dev/null; do sleep 0.5; done
        redis-cli set key $(cat records) >/dev/null; redis-cli bgsave >/dev/null
        redis-cli get key; redis-cli shutdown; wait $!
    """,
    "tmux": """
        tmux new-session -d 'cat records; tmux wait-for -S shown; sleep 600'; tmux wait-for shown
        tmux capture-pane -p | head -1; tmux kill-server
    """,
    "vim": """
        TERM=vt100 script -qec "vim.tiny -N -c 'normal yyp' -c 'w! ~/edited' -c wq records" \
            /dev/null >/dev/null
        cmp records ~/edited; tail -1 records
    """,
    "gpg": """
        gpg -q --batch --passphrase '' --quick-generate-key lab future-default 2>/dev/null
        gpg -q -r lab --sign --encrypt records; gpg -q --decrypt records.gpg 2>/dev/null
        gpgconf --kill all
    """,
    "ssh": """
        ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
        cp ~/.ssh/{id_ed25519.pub,authorized_keys}
        dropbearkey -t ed25519 -f host-key &>/dev/null
        dropbear -r $PWD/host-key -p 127.0.0.1:2222 -P $PWD/pid
        eval $(ssh-agent) >/dev/null; ssh-add -q
        ssh -q -o StrictHostKeyChecking=accept-new -o ConnectionAttempts=20 -p 2222 127.0.0.1 \
            cat $PWD/records
        test -s ~/.ssh/known_hosts; kill $(cat pid) $SSH_AGENT_PID
    """,
    "rsync": "rsync -aX . ~/copy; rsync -a --delete ~/copy/ /tmp/copy; cat /tmp/copy/records",
    "bubblewrap": """
        bwrap --unshare-all --die-with-parent --new-session --ro-bind / / --dev /dev --proc /proc \\
            --tmpfs /tmp --bind $PWD /mnt sh -c 'cp /mnt/records /tmp; cat /tmp/records'
    """,
    "podman": f"""
        here=$PWD; export XDG_RUNTIME_DIR=/run/user/2001 STORAGE_DRIVER=vfs
        {dedent(IMPORT).replace(chr(10), chr(10) + " " * 8)}
        podman run --rm --network none -v $here:/data {IMAGE} \
            sh -c 'cp /data/records /etc; cat /etc/records'
    """,
    "nginx": """
        temporary=$(for name in client_body proxy fastcgi uwsgi scgi
        do echo "${name}_temp_path /tmp/$name;"; done)
        echo "pid /tmp/pid; events {} http { access_log off; $temporary
            server { listen 8080; root $PWD; } }" >conf
        nginx -e stderr -c $PWD/conf; curl -sS http://127.0.0.1:8080/records; kill $(cat /tmp/pid)
    """,
    "perl_flock_and_strace": """
        flock ~/lock strace -f -o /tmp/trace perl -MFile::Temp -MIPC::SysV=IPC_CREAT -pe '
            BEGIN { File::Temp->new;
            shmctl(shmget(4242, 4096, IPC_CREAT | 0600) // die($!), 0, 0) }' records
        grep -q shmget /tmp/trace
    """,
}


@pytest.fixture(scope="module", autouse=True)
def podman(module_lab, checkout):
    set_up_podman(module_lab, checkout)


@pytest.mark.parametrize("name", SCRIPTS)
def test_program(lab, name):
    # Each starts from the same home folder, so the control comes last.
    for tags, options in (((SECRET,), ISOLATE), ((), ["citadel", "run"])):
        under = [*options, "--chdir", lab.folder(*tags)]
        result = lab.sh(SCRIPTS[name], under, env={"PATH": PATH}, timeout=3000)
        assert result.stdout == f"{MARKER}\n", result.stderr
        assert "denied" not in result.stderr


def test_postgresql_serves_only_labelled_clients_without_isolation(lab):
    vault, options = lab.folder(SECRET), {"env": {"PATH": PATH}}
    settings = f"-k {vault} -c listen_addresses= -c unix_socket_permissions=0777"
    lab.sh(f"initdb -N -A trust {vault}/pg", RUN, **options)
    lab.sh(
        f"pg_ctl -s -w -t 300 -D {vault}/pg -l {vault}/log -o '{settings}' start", RUN, **options
    )
    query = f"{POSTGRES}/psql -h {vault} -U alice -Atc 'select 6 * 7' postgres"
    for under in (RUN, ISOLATE):
        assert lab.out(query, under) == "42\n"
    for user in ("alice", "root"):
        assert "Permission denied" in lab.sh(query, user=user, status=2).stderr
    lab.sh(f"pg_ctl -s -D {vault}/pg stop", RUN, **options)
