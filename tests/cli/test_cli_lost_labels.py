# SPDX-License-Identifier: Apache-2.0
"""tar and restic cannot restore a label. The log, `status` and `why` say when they have tried."""

import json
import re

import pytest

FILES = 300
XATTRS = "--xattrs --xattrs-include='*'"
RUN = "citadel run --secrecy medical"
LOST = "files were restored or copied without their labels"
RESTIC = "export RESTIC_REPOSITORY=public/repository RESTIC_PASSWORD=test;"


@pytest.fixture(scope="module")
def site(own_site, build_dir):
    """`records` has several hundred files, and root may back them up into `public`."""
    own_site.use_programs(build_dir)
    own_site.policy += f"""
        INSERT INTO grants (who, tag, privilege) VALUES ('user:root', 'medical', 'add');
        INSERT INTO releases (who, tag, destination) VALUES ('user:root', 'medical', 'output'),
            ('user:root', 'medical', 'directory:{own_site.path}/public');
    """
    own_site.run("mkdir public", user="root")
    own_site.apply()
    fill = f"for n in $(seq {FILES - 2}); do echo SECRET >records/$n; done"
    own_site.run(f"{RUN} -- sh -c '{fill}'", user="root")
    own_site.run(f"{RUN} -- tar {XATTRS} -cf public/all.tar records", user="root")
    return own_site


def lost(site, user="root"):
    # The kernel sends events in batches, and this waits for them.
    site.run("citadel log -n 1", user="root")
    return site.json("citadel status --json", user=user)["lost_labels"]


def assert_all_is_well(site):
    assert lost(site) == []
    assert LOST not in site.run("citadel status --check", user="root").stdout
    assert LOST not in site.run("citadel why", user="root").stderr


def assert_reported(site, command, folder):
    (first,) = lost(site)
    assert (first["user"], first["uid"], first["command"]) == ("root", 0, command)
    assert first["path"].startswith(f"{site.path}/{folder}/")
    check = site.run("citadel status --check", user="root", status=1)
    assert "see 'labels'" in check.stderr
    texts = (
        check.stdout,
        site.run("citadel status", user="root").stdout,
        site.run("citadel why", user="root").stderr,
    )
    for text in texts:
        assert LOST in text
        assert f"by {command} (user root) at {first['time']}, starting with {first['path']}" in text
        assert "apply the policy again" in text
    assert isinstance(site.json("citadel why --json", user="root"), list)


def assert_each_is_logged(site, folder):
    log = site.run("citadel log --json --kind refusal --kind dropped", user="root").stdout
    entries = [json.loads(line) for line in log.splitlines()]
    assert not [entry for entry in entries if entry["kind"] == "dropped"]
    paths = {entry["object"] for entry in entries if "without its label" in str(entry["reason"])}
    assert len([path for path in paths if f"/{folder}/" in path]) == FILES


def test_tar_is_reported_until_the_next_apply(site):
    assert_all_is_well(site)
    site.run(f"mkdir by-tar && tar {XATTRS} -xf public/all.tar -C by-tar", user="root")
    assert site.run("cat by-tar/records/a", user="bob").stdout == "SECRET\n"
    assert "without its label" in site.run("citadel why", user="root").stdout
    assert_reported(site, "tar", "by-tar")
    assert_each_is_logged(site, "by-tar")

    site.guest.reboot()
    assert "No refusal" in site.run("citadel why", user="root").stdout
    assert_reported(site, "tar", "by-tar")

    site.apply(f"INSERT INTO paths (path, tag) VALUES ('{site.path}/by-tar', 'medical');")
    site.run("cat by-tar/records/a", user="bob", status=1)
    assert_all_is_well(site)


def test_a_user_is_told_only_of_their_own(site):
    """The archive is public, so bob can unpack it. Its names are not to be trusted."""
    site.apply()
    folder = r'"$(printf "bob\033[2J")"'
    extract = f"tar {XATTRS} -xf public/all.tar -C {folder} records/a"
    site.run(f"mkdir {folder} && {extract}", user="bob")
    assert [item["user"] for item in lost(site)] == ["bob"]
    assert (lost(site, "bob"), lost(site, "alice")) == (lost(site), [])
    assert LOST not in site.run("citadel why").stderr
    for text in (
        site.run("citadel why", user="bob").stderr,
        site.run("citadel status", user="bob").stdout,
    ):
        assert r"/bob\x1b[2J/records/a" in text
        assert "\033" not in text


def test_copies_that_have_their_labels_raise_no_alarm(site):
    site.apply()
    site.run(f"{RUN} -- mkdir records/same records/more")
    site.run(f"{RUN} -- citadel label --add payroll records/more")
    for label, folder in (("", "records/same"), ("--secrecy payroll", "records/more")):
        script = f"""cp -a records/a {folder}/cp; rsync -aX --no-g records/a {folder}/rsync
            tar {XATTRS} -xf public/all.tar -C {folder} records/a; test -s {folder}/rsync"""
        site.run([*f"{RUN} {label} --".split(), "sh", "-c", script])
    site.run("echo public >plain && cp -a plain plain-2 && rsync -aX plain plain-3")
    assert site.tags("records/same/cp", "records/same/records/a") == [["medical"]] * 2
    assert_all_is_well(site)
    site.run(
        f"{RUN} --secrecy payroll -- rm -r records/more/cp records/more/rsync records/more/records"
    )
    site.run(f"{RUN} -- rm -r records/same records/more")


def restore_as_documented(site, checkout, tool, folder):
    """Runs the command of docs/recovery.md that restores with this tool, on our own paths."""
    page = (checkout / "docs/recovery.md").read_text().replace("\\\n", "")
    (command,) = re.findall(rf"^sudo (citadel run .*-- +{tool} .*)$", page, re.M)
    command = command.replace("/srv/restored", folder).replace(
        "/var/backups/records.tar", "public/all.tar"
    )
    site.run(f"mkdir {folder}", user="root")
    site.apply(f"INSERT INTO paths (path, tag) VALUES ('{site.path}/{folder}', 'medical');")
    site.run(f"{RESTIC} {command}", user="root", timeout=300)
    found = site.run(f"{RUN} -- find {folder} -name a", user="root").stdout.strip()
    assert site.tags(found) == [["medical"]]
    assert site.run(f"{RUN} -- cat {found}").stdout == "SECRET\n"
    site.run(f"cat {found}", user="bob", status=1)
    assert_all_is_well(site)


def test_tar_restores_into_a_labelled_folder(site, checkout):
    restore_as_documented(site, checkout, "tar", "safe-tar")


@pytest.mark.slow
def test_restic(site, checkout):
    site.apply()
    for command in (
        "restic init",
        f"{RUN} --private-tmp -- restic --no-cache backup records",
        "restic --no-cache restore latest --target by-restic",
    ):
        site.run(f"{RESTIC} {command}", user="root", timeout=300)
    assert site.run("cat by-restic/records/a", user="root").stdout == "SECRET\n"
    assert_reported(site, "restic", "by-restic")
    assert_each_is_logged(site, "by-restic")
    restore_as_documented(site, checkout, "restic", "safe-restic")
