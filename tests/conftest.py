# SPDX-License-Identifier: Apache-2.0
"""Fixtures for all tests: builds, test vectors and guests. See docs/internals/development.md."""

import json
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
from attestation_standin import StandIn
from software_tpm import SoftwareTpm

from citadel_vm import build, host, monitor
from citadel_vm.guest import Guest
from citadel_vm.options import Options

LIVE_GUESTS = pytest.StashKey[list[Guest]]()


def pytest_addoption(parser):
    add = parser.getgroup("citadel").addoption
    build.add_options(add)
    add(
        "--srv", choices=("ext4", "xfs", "btrfs"), default="ext4", help="the type of a guest's /srv"
    )


def pytest_configure(config):
    config.stash[LIVE_GUESTS] = []


def live_guests(config):
    """A test may close a guest before its fixture ends, and the console goes with it."""
    return [guest for guest in config.stash[LIVE_GUESTS] if not guest.closed]


def built(config, folder, *make_arguments):
    if not config.getoption("--no-build"):
        build.make(*make_arguments, "all", "test-programs")
    return folder


@pytest.fixture(scope="session")
def checkout():
    return host.CHECKOUT


@pytest.fixture(scope="session")
def build_dir(pytestconfig):
    """The normal build, which is what guests run."""
    return built(pytestconfig, host.BUILD)


@pytest.fixture(scope="session")
def sanitized_dir(pytestconfig):
    """The build under ASan and UBSan, for tests on the host."""
    return built(pytestconfig, host.BUILD / "sanitize", "SANITIZE=1")


@pytest.fixture(scope="session")
def vectors():
    """Published test data, which lies beside the checkout."""
    folder = host.CHECKOUT.parent / "shared/vectors"
    if not folder.is_dir():
        pytest.skip(f"the test vectors are not in {folder}")
    return folder


@pytest.fixture(params=monitor.HOSTS)
def monitor_host(request):
    """Runs a test once for each way of hosting the monitor."""
    if request.param not in monitor.available_hosts():
        pytest.skip(f"{request.param} is not on PATH")
    return request.param


@pytest.fixture(scope="session")
def kernel_image(pytestconfig, build_dir):
    option = pytestconfig.getoption
    return build.guest_image(option("--kernel"), build=not option("--no-build"))


@contextmanager
def guest_factory(config, image):
    live = config.stash[LIVE_GUESTS]
    with ExitStack() as guests:

        def boot(**options):
            options.setdefault("monitor", config.getoption("--monitor"))
            options.setdefault("file_system", config.getoption("--srv"))
            booted = guests.enter_context(Guest(image, Options(**options)))
            live.append(booted)
            guests.callback(live.remove, booted)
            return booted

        yield boot


@pytest.fixture
def new_guest(pytestconfig, kernel_image):
    """Boots a guest that ends with the test. Takes the fields of Options as keywords."""
    with guest_factory(pytestconfig, kernel_image) as boot:
        yield boot


@pytest.fixture(scope="module")
def new_module_guest(pytestconfig, kernel_image):
    """As new_guest, for a fixture whose guest serves a whole file of tests."""
    with guest_factory(pytestconfig, kernel_image) as boot:
        yield boot


@pytest.fixture(scope="session")
def new_session_guest(pytestconfig, kernel_image):
    """As new_guest, for a fixture whose guest serves several files of tests."""
    with guest_factory(pytestconfig, kernel_image) as boot:
        yield boot


@pytest.fixture(scope="session")
def guest(pytestconfig, kernel_image):
    """The guest that tests share. Leave it as you found it, with its monitor running."""
    with guest_factory(pytestconfig, kernel_image) as boot:
        yield boot()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A kernel report fails the test during which it appeared."""
    try:
        return (yield)
    finally:
        for live in live_guests(item.config):
            live.console.check()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Show what the guests' kernels and monitors said last when a test fails."""
    report = yield
    if report.failed:
        for live in live_guests(item.config):
            report.sections.append(("guest's console", live.console.tail(10)))
            with suppress(host.Error):
                log = live.monitor.log().splitlines()[-20:]
                report.sections.append(("monitor's log", "\n".join(log)))
    return report


@pytest.fixture(autouse=True)
def revive_shared_guest(request):
    """One test's crash of the shared guest must not fail all that follow."""
    if "guest" in request.fixturenames:
        shared = request.getfixturevalue("guest")
        if not shared.running:
            shared.boot()


@pytest.fixture
def standin(tmp_path):
    """Stands in for an enclave's /dev/attestation."""
    with closing(StandIn(tmp_path / "attestation")) as made:
        yield made


@pytest.fixture
def new_tpm(tmp_path):
    """Starts a swtpm for programs on the host. Its state is in the folder of that name."""
    with ExitStack() as tpms:
        yield lambda name="tpm": tpms.enter_context(closing(SoftwareTpm(tmp_path / name)))


@pytest.fixture(params=["cacophony", "snow"])
def noise_vector(request, vectors):
    path = vectors / f"noise/{request.param}-Noise_NK_25519_ChaChaPoly_SHA256.json"
    (found,) = json.loads(path.read_text())["vectors"]
    return found
