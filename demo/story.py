# SPDX-License-Identifier: Apache-2.0
"""The demo: patient records that can be worked on and served, but not taken."""

from citadel_vm.guest import Guest
from transcript import Transcript

RECORDS = "/srv/records/patients.csv"
NOTICE = "/srv/public/hours.txt"
POLICY = "policies/records.sql"
LABELLED = "citadel run --secrecy medical"
DENIED = "Permission denied"
CURL = "curl -sS --max-time 10"

SET_UP = f"""
cp -r demo/records /srv/records && chmod -R a+rX /srv/records
install -d -o alice /srv/reports && install -d -o www-data /srv/portal
install -d -m 1777 /srv/public && echo 'Open from 9 to 5.' >{NOTICE}
"""


def label_the_records(demo: Transcript) -> None:
    demo.say("A guest has booted on the Citadel kernel, and root owns its monitor.")
    demo.succeeds("root", "citadel status", demo.guest.monitor.host)
    demo.say("By their file modes, anyone may read these records.")
    demo.succeeds("bob", f"ls -l {RECORDS}", "-rw-r--r--")
    demo.reveals("bob", f"cat {RECORDS}")
    demo.say("The owner applies a policy, which labels them.")
    demo.succeeds("root", f"cat {POLICY}")
    demo.succeeds("root", f"citadel apply {POLICY}")
    demo.say("Anyone who has the file can list every way in which the tag can leave.")
    demo.succeeds("bob", f"citadel flows {POLICY}", "Ways out", "accept:8443")
    demo.say("Now bob can neither read them nor take on their tag. Nor can root.")
    for user in ("bob", "root"):
        demo.fails(user, f"cat {RECORDS}", DENIED)
        demo.fails(user, f"{LABELLED} -- cat {RECORDS}", "medical")


def analyse(demo: Transcript) -> None:
    report = "/srv/reports/ages.txt"
    demo.say("alice may take on the tag. She runs an ordinary Python program under it.")
    job = f"python3 demo/analyse.py {RECORDS} {report}"
    demo.succeeds("alice", f"{LABELLED} -- {job}", "diabetes: 2 patients, mean age 60")
    demo.say("What it wrote is labelled too.")
    demo.succeeds("alice", f"{LABELLED} -- citadel ls {report}", "medical")
    demo.fails("bob", f"cat {report}", DENIED)


def try_to_steal(demo: Transcript) -> None:
    post = f"{CURL} http://127.0.0.1:9000 --data-binary @"
    demo.say("Suppose that her program were hostile. A server waits for whatever it can send.")
    with demo.start("bob", "python3 demo/collector.py 9000 /tmp/loot", "listening"):
        demo.say("curl can post a public file. Under the label, it cannot post the records.")
        demo.succeeds("alice", post + NOTICE, "collected")
        demo.fails("alice", f"{LABELLED} -- {post}{RECORDS}", "connect")
        demo.succeeds("alice", "citadel why", "curl (pid", "'medical'", "'connect:127.0.0.1:9000'")
        demo.say("The check is in the kernel, so a static program with no libc fares the same.")
        demo.succeeds("alice", f"build/demo/raw-post {NOTICE}", "posted")
        demo.fails("alice", f"{LABELLED} -- build/demo/raw-post {RECORDS}", "connect: EACCES")
        demo.succeeds(
            "alice", "citadel why", "raw-post (pid", "'medical'", "'connect:127.0.0.1:9000'"
        )
    demo.say("cp can copy them to a labelled folder, but not to a public one.")
    demo.succeeds("alice", f"{LABELLED} -- cp {RECORDS} /srv/reports")
    demo.fails("alice", f"{LABELLED} -- cp {RECORDS} /srv/public", DENIED)
    demo.succeeds("alice", "citadel why", "cp (pid", "'medical'", "'directory:/srv/public'")
    demo.say("Only the public file got out.")
    demo.succeeds("bob", "cat /tmp/loot /srv/public/*", "Open from 9 to 5.\n" * 3)


def nginx(configuration: str) -> str:
    program = f"nginx -p /srv/portal -e stderr -c {configuration}"
    return f"{LABELLED} --output /srv/portal/log -- {program}"


def serve(demo: Transcript) -> None:
    fetch = f"{CURL} http://127.0.0.1:8443/patients.csv"
    demo.say("The policy releases the records through nginx on port 8443, and on no other.")
    demo.succeeds("www-data", "sed s/8443/8080/ demo/nginx.conf >/tmp/8080.conf")
    demo.fails("www-data", nginx("/tmp/8080.conf"))
    demo.succeeds("root", "citadel why", "nginx (pid", "'medical'", "'accept:8080'")
    with demo.start("www-data", nginx('"$PWD/demo/nginx.conf"')):
        demo.guest.wait_for_port(8443)
        demo.reveals("bob", fetch)
        demo.say("A browser connects, and keeps its connection open.")
        with demo.start("bob", "python3 demo/browser.py 8443", "connected") as browser:
            demo.tell(browser, "/patients.csv", "200 OK")
            demo.say("The owner deletes the release, and applies the policy again.")
            delete = "DELETE FROM releases WHERE destination = 'accept:8443';"
            demo.succeeds("root", f'echo "{delete}" | cat {POLICY} - >/root/closed.sql')
            demo.succeeds("root", "citadel apply /root/closed.sql")
            demo.say("The next request fails, on the open connection and on a new one.")
            demo.tell(browser, "/patients.csv", "failed")
        demo.fails("bob", fetch, "curl:")
        demo.succeeds("root", "citadel why", "nginx (pid", "'medical'", "'accept:8443'")
        demo.say("With the row back, the same nginx serves them again.")
        demo.succeeds("root", f"citadel apply {POLICY}")
        demo.reveals("bob", fetch)


CHAPTERS = (label_the_records, analyse, try_to_steal, serve)


def tell(guest: Guest) -> None:
    guest.run(["sh", "-ec", SET_UP])
    demo = Transcript(guest, secret="P-1042")
    for chapter in CHAPTERS:
        chapter(demo)
    demo.say("Every step turned out as described. To try it yourself: make shell")
