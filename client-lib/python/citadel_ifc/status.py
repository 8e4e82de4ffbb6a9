# SPDX-License-Identifier: Apache-2.0
"""The state of the kernel and of the monitor. Counters are 0 except for an admin."""

from dataclasses import dataclass
from datetime import timedelta
from enum import Enum

from . import _abi
from ._library import result
from ._values import key_of, text_of


class Host(Enum):
    """What hosts the monitor. UNKNOWN is one that is newer than this package."""

    UNKNOWN = -1
    NATIVE = 0
    GRAMINE_DIRECT = 1
    GRAMINE_SGX = 2

    @classmethod
    def _missing_(cls, value: object) -> "Host":
        return cls.UNKNOWN


@dataclass(frozen=True, slots=True)
class KernelStatus:
    """`lease` is what is left of it. `monitor_key` is None until one is pinned."""

    monitor_key: bytes | None
    key_from_command_line: bool
    connected: bool
    lease: timedelta
    questions: int
    refusals: int
    reservations: int
    labels: int
    hardened: bool
    gateway: bool = False


@dataclass(frozen=True, slots=True)
class MonitorStatus:
    """What the monitor says of itself, which is not attestation. With no policy, it has no hash."""

    version: str
    host: Host
    monitor_key: bytes
    owner_key: bytes
    policy_serial: int
    policy_hash: bytes | None
    permissive: bool
    store_version: int
    decisions: int
    keys_guarded: bool
    order_serial: int
    log_problem: str = ""
    store_problem: str = ""
    tpm: bytes | None = None
    unconfirmed: bool = False
    tpm_busy: bool = False
    tpm_problem: str = ""
    tpm_writes: int = 0


def kernel_status() -> KernelStatus:
    """Needs no monitor."""
    with result(_abi.citadel_kernel_status, "citadel_kernel_status") as raw:
        return KernelStatus(
            monitor_key=key_of(raw.monitor_key) if raw.monitor_key else None,
            key_from_command_line=raw.key_from_command_line,
            connected=raw.connected,
            lease=timedelta(milliseconds=raw.lease_ms),
            questions=raw.questions,
            refusals=raw.refusals,
            reservations=raw.reservations,
            labels=raw.labels,
            hardened=raw.hardened,
            gateway=raw.gateway,
        )


def monitor_status() -> MonitorStatus:
    with result(_abi.citadel_monitor_status, "citadel_monitor_status") as raw:
        return MonitorStatus(
            version=text_of(raw.version),
            host=Host(raw.host),
            monitor_key=key_of(raw.monitor_key),
            owner_key=key_of(raw.owner_key),
            policy_serial=raw.policy_serial,
            policy_hash=key_of(raw.policy_hash) if raw.policy_hash else None,
            permissive=raw.permissive,
            store_version=raw.store_version,
            decisions=raw.decisions,
            keys_guarded=raw.keys_guarded,
            order_serial=raw.order_serial,
            log_problem=text_of(raw.log_problem),
            store_problem=text_of(raw.store_problem),
            tpm=key_of(raw.tpm) if raw.tpm else None,
            unconfirmed=raw.unconfirmed,
            tpm_busy=raw.tpm_busy,
            tpm_problem=text_of(raw.tpm_problem),
            tpm_writes=raw.tpm_writes,
        )
