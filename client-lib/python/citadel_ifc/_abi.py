# SPDX-License-Identifier: Apache-2.0
"""The part of <citadel/citadel.h> that this package uses, under the header's own names."""

from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int,
    c_size_t,
    c_ubyte,
    c_uint,
    c_uint32,
    c_uint64,
    c_void_p,
)

CITADEL_KEY_SIZE = 32

CITADEL_STRIP = 1 << 0
CITADEL_KEEP_OUTPUT = 1 << 1
CITADEL_RECURSIVE = 1 << 2
CITADEL_OWN_LABEL = 1 << 3
CITADEL_FREEZE = 1 << 4
CITADEL_NOFOLLOW = 1 << 5

CITADEL_FLOW_FD = 0
CITADEL_FLOW_CONNECT = 1
CITADEL_FLOW_ACCEPT = 2

_Strings = POINTER(c_char_p)
_Data = POINTER(c_ubyte)


class citadel_label(Structure):
    _fields_ = (("secrecy", _Strings), ("integrity", _Strings))


class citadel_change(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("add", _Strings),
        ("remove", _Strings),
        ("secrecy", _Strings),
        ("integrity", _Strings),
    )


class citadel_labelling(Structure):
    _fields_ = (
        ("changed", c_uint64),
        ("unchanged", c_uint64),
        ("busy", c_uint64),
        ("failed", c_uint64),
        ("links_out", c_uint64),
        ("named_outside", c_uint64),
    )


class citadel_tag(Structure):
    _fields_ = (("name", c_char_p), ("integrity", c_bool), ("uid", c_uint))


class citadel_tags(Structure):
    _fields_ = (("tags", POINTER(POINTER(citadel_tag))),)


class citadel_token(Structure):
    _fields_ = (("text", c_char_p), ("signer", _Data))


class citadel_flow(Structure):
    _fields_ = (
        ("kind", c_uint),
        ("operations", c_uint),
        ("fd", c_int),
        ("port", c_uint),
        ("address", c_char_p),
    )


class citadel_kernel_status(Structure):
    _fields_ = (
        ("monitor_key", _Data),
        ("key_from_command_line", c_bool),
        ("connected", c_bool),
        ("lease_ms", c_uint32),
        ("questions", c_uint64),
        ("refusals", c_uint64),
        ("reservations", c_uint64),
        ("labels", c_uint64),
        ("hardened", c_bool),
        ("gateway", c_bool),
    )


class citadel_monitor_status(Structure):
    _fields_ = (
        ("version", c_char_p),
        ("host", c_uint),
        ("monitor_key", _Data),
        ("owner_key", _Data),
        ("policy_serial", c_uint64),
        ("policy_hash", _Data),
        ("permissive", c_bool),
        ("store_version", c_uint64),
        ("decisions", c_uint64),
        ("keys_guarded", c_bool),
        ("order_serial", c_uint64),
        ("log_problem", c_char_p),
        ("store_problem", c_char_p),
        ("tpm", _Data),
        ("unconfirmed", c_bool),
        ("tpm_busy", c_bool),
        ("tpm_problem", c_char_p),
        ("tpm_writes", c_uint64),
    )


class citadel_bytes(Structure):
    _fields_ = (("data", _Data), ("size", c_size_t))


class citadel_obstacle(Structure):
    _fields_ = (("tag", c_char_p), ("problem", c_char_p), ("row", c_char_p), ("program", c_char_p))


class citadel_refusal(Structure):
    _fields_ = (
        ("time", c_uint64),
        ("pid", c_int),
        ("uid", c_uint),
        ("command", POINTER(citadel_bytes)),
        ("object", POINTER(citadel_bytes)),
        ("program", c_char_p),
        ("operation", c_char_p),
        ("subject_label", POINTER(citadel_label)),
        ("object_label", POINTER(citadel_label)),
        ("destination", c_char_p),
        ("reason", c_char_p),
        ("obstacles", POINTER(POINTER(citadel_obstacle))),
        ("because", _Strings),
        ("executable", POINTER(citadel_bytes)),
        ("object_unknown", c_bool),
        ("output", c_char_p),
    )


class citadel_why(Structure):
    _fields_ = (
        ("label", POINTER(citadel_label)),
        ("refusals", POINTER(POINTER(citadel_refusal))),
        ("sealed", POINTER(citadel_bytes)),
    )


def _out(structure: type[Structure]) -> type:
    return POINTER(POINTER(structure))


# Each function's result, and then its parameters.
PROTOTYPES: dict[str, tuple[type | None, ...]] = {
    "citadel_reason": (c_char_p,),
    "citadel_free": (None, c_void_p),
    "citadel_label_self": (c_int, _out(citadel_label)),
    "citadel_label_fd": (c_int, c_int, _out(citadel_label)),
    "citadel_label_path": (c_int, c_char_p, c_uint, _out(citadel_label)),
    "citadel_change_self": (c_int, POINTER(citadel_change), c_uint, _out(citadel_label)),
    "citadel_change_fd": (c_int, c_int, POINTER(citadel_change), c_uint, _out(citadel_labelling)),
    "citadel_publish": (c_int, c_int, c_int, c_char_p, c_char_p, c_char_p),
    "citadel_tag_create": (c_int, c_char_p, _out(citadel_tag)),
    "citadel_tag_list": (c_int, _out(citadel_tags)),
    "citadel_delegate": (c_int, c_int, c_char_p, c_uint, POINTER(c_uint64)),
    "citadel_take_back": (c_int, c_uint64),
    "citadel_give_up": (c_int, c_uint),
    "citadel_token_sign": (c_int, c_char_p, c_char_p, c_char_p, c_uint64, _out(citadel_token)),
    "citadel_token_present": (c_int, c_char_p),
    "citadel_reserve": (c_int, POINTER(citadel_flow), c_size_t, POINTER(c_uint)),
    "citadel_kernel_status": (c_int, _out(citadel_kernel_status)),
    "citadel_monitor_status": (c_int, _out(citadel_monitor_status)),
    "citadel_why": (c_int, c_uint, _out(citadel_why)),
    "citadel_why_unseal": (c_int, POINTER(citadel_why), c_char_p),
}
