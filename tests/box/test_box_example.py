# SPDX-License-Identifier: Apache-2.0
"""The first steps with a box."""


def test_a_job_changes_only_its_copy_until_that_is_published(person):
    person.write({"src/cart.py": "old\n", ".env": "KEY=hunter2\n"})
    inputs = ("--in", ".:project", "--in", ".env:production")
    run = person.sh("echo new >src/cart.py; cat .env", *inputs, check=False)
    assert (run.status, run.stdout) == (1, "")
    assert "-old\n+new\n" in person.box("diff", "shop").stdout
    assert person.read("src/cart.py") == "old\n"
    person.box("publish", "shop", "src/")
    assert person.read("src/cart.py") == "new\n"
