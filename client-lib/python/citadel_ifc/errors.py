# SPDX-License-Identifier: Apache-2.0
"""What the library's failures become."""

import errno


class CitadelError(OSError):
    """A call failed. `errno` says how, and `reason` says why."""

    @property
    def reason(self) -> str:
        """The cause in words. It can quote an untrusted process: escape it for display."""
        return self.strerror or ""


class NoLibraryError(CitadelError):
    """libcitadel-ifc could not be loaded."""


class NoCitadelError(CitadelError):
    """The kernel has no Citadel."""


class NoMonitorError(CitadelError, ConnectionError):
    """No monitor is connected."""


class MonitorTimeoutError(CitadelError, TimeoutError):
    """The monitor did not answer in time."""


class RefusedError(CitadelError, PermissionError):
    """The policy, or a file's modes, do not allow it."""


class InvalidError(CitadelError, ValueError):
    """A bad argument, such as a malformed name or token."""


class NotFoundError(CitadelError, FileNotFoundError):
    """There is no such tag, family or file."""


class ExistsError(CitadelError, FileExistsError):
    """The tag or the file is there already."""


class NoProcessError(CitadelError, ProcessLookupError):
    """The process has ended."""


class BusyError(CitadelError):
    """Something is in the way that no later check would see, such as an open file or a tracer."""


class LimitError(CitadelError):
    """One of the monitor's limits was reached."""


_CLASSES: dict[int, type[CitadelError]] = {
    errno.ENOSYS: NoCitadelError,
    errno.ENOTCONN: NoMonitorError,
    errno.ETIMEDOUT: MonitorTimeoutError,
    errno.EACCES: RefusedError,
    errno.EPERM: RefusedError,
    errno.EINVAL: InvalidError,
    errno.ENOENT: NotFoundError,
    errno.EEXIST: ExistsError,
    errno.ESRCH: NoProcessError,
    errno.EBUSY: BusyError,
    errno.EDQUOT: LimitError,
}


def error_for(number: int, reason: str) -> CitadelError:
    return _CLASSES.get(number, CitadelError)(number, reason)


def invalid(reason: str) -> CitadelError:
    return error_for(errno.EINVAL, reason)
