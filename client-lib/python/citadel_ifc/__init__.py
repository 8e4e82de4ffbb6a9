# SPDX-License-Identifier: Apache-2.0
"""Labels, tags, privileges and tokens for programs on a Citadel kernel.

    tag = citadel_ifc.create_tag("customer/acme")
    citadel_ifc.relabel("acme.tar", add=tag.name)

The first call loads libcitadel-ifc, from $CITADEL_IFC_LIBRARY or else by the loader's search. A
failure raises a CitadelError. Any thread may call anything, before or after a fork.
"""

from .errors import (
    BusyError,
    CitadelError,
    ExistsError,
    InvalidError,
    LimitError,
    MonitorTimeoutError,
    NoCitadelError,
    NoLibraryError,
    NoMonitorError,
    NoProcessError,
    NotFoundError,
    RefusedError,
)
from .flows import Accept, Connect, Flow, Operation, Use, Verdict, reserve, would_allow
from .labels import (
    Label,
    Labelling,
    add_tags,
    change_label,
    drop_tags,
    label_of,
    own_label,
    relabel,
    tagged,
)
from .privileges import Delegation, Privilege, delegate, give_up
from .publishing import publish
from .refusals import Explanation, Obstacle, Refusal, why
from .status import Host, KernelStatus, MonitorStatus, kernel_status, monitor_status
from .tags import Kind, Tag, create_tag, list_tags
from .tokens import Token, present_token, read_seed, sign_token

VERSION = "0.2.0"

__all__ = [
    "Accept",
    "BusyError",
    "CitadelError",
    "Connect",
    "Delegation",
    "ExistsError",
    "Explanation",
    "Flow",
    "Host",
    "InvalidError",
    "KernelStatus",
    "Kind",
    "Label",
    "Labelling",
    "LimitError",
    "MonitorStatus",
    "MonitorTimeoutError",
    "NoCitadelError",
    "NoLibraryError",
    "NoMonitorError",
    "NoProcessError",
    "NotFoundError",
    "Obstacle",
    "Operation",
    "Privilege",
    "Refusal",
    "RefusedError",
    "Tag",
    "Token",
    "Use",
    "Verdict",
    "add_tags",
    "change_label",
    "create_tag",
    "delegate",
    "drop_tags",
    "give_up",
    "kernel_status",
    "label_of",
    "list_tags",
    "monitor_status",
    "own_label",
    "present_token",
    "publish",
    "read_seed",
    "relabel",
    "reserve",
    "sign_token",
    "tagged",
    "why",
    "would_allow",
]
