# SPDX-License-Identifier: Apache-2.0
"""The requests behind the library's calls on tags, privileges, tokens and flows, for probes."""

import base64
import errno
import hashlib
import ipaddress
import json
import os
import struct

from link_messages import pb
from nacl.signing import SigningKey
from probes import Refused
from sites import row
from tasks import guest_time, new_memory

# No row of the base policy names these.
GUARDED, VOUCHED, FAMILY = "guarded", "vouched", "customer/*"
DECLARATIONS = (
    row("tags", name=GUARDED),
    row("tags", name=VOUCHED, kind="integrity"),
    row("tags", name=FAMILY),
)
SIGNER = SigningKey(bytes(range(32)))
KEY = f"key:{bytes(SIGNER.verify_key).hex()}"
ERRORS = {
    pb.CODE_REFUSED: "EACCES",
    pb.CODE_INVALID: "EINVAL",
    pb.CODE_NOT_FOUND: "ENOENT",
    pb.CODE_LIMIT: "EDQUOT",
    pb.CODE_FAILED: "EIO",
    pb.CODE_EXISTS: "EEXIST",
}


def grant(who, tag, privilege, **columns):
    who = f"user:{who}" if isinstance(who, int) else who
    return row("grants", who=who, tag=tag, privilege=privilege, **columns)


def outcome(action, *arguments, **options):
    """Why Citadel refuses, or "allowed"."""
    try:
        action(*arguments, **options)
    except Refused as refusal:
        return str(refusal)
    return "allowed"


def can_add(probe, tag):
    """It is tried on the probe itself, since a child would hold less. Success leaves the tag."""
    return outcome(probe.change, add=[tag]) == "allowed"


def encode(action, call=None, **fields):
    body = call.SerializeToString() if call else b""
    return pb.Request(version=1, action=action, body=body, **fields).SerializeToString()


def raw_reply(probe, device, action, call=None, **fields):
    """Every byte of it, whether or not it is a refusal."""
    probe.write(device, encode(action, call, **fields))
    return probe.read(device, 4096)


def error_in(reply):
    """As the library would name it, or None."""
    reply = pb.Reply.FromString(reply)
    return ERRORS.get(pb.Result.FromString(reply.body).code) or errno.errorcode.get(reply.error)


def create(probe, name):
    _, result = probe.request(pb.ACTION_CALL, pb.Call(create=pb.CreateCall(name=name)))
    return result.tags.tags[0].name


def delegation_of(tag, privilege):
    return pb.Call(delegate=pb.DelegateCall(tag=tag, privilege=privilege))


def delegate(giver, receiver, tag=GUARDED, privilege="add", **fields):
    pidfd = giver.call("pidfd_open", receiver.pid, 0)
    try:
        call = delegation_of(tag, privilege)
        return giver.request(pb.ACTION_DELEGATE, call, fd=pidfd, **fields)[0].delegation
    finally:
        giver.close(pidfd)


def delegate_often(giver, receiver, times, tag=GUARDED):
    """The last reply. Each iovec of a writev() is a request, so this takes few round trips."""
    device = giver.open("/dev/citadel", os.O_RDWR)
    pidfd = giver.call("pidfd_open", receiver.pid, 0)
    request = encode(pb.ACTION_DELEGATE, delegation_of(tag, "add"), fd=pidfd)
    memory = new_memory(giver)
    giver.poke(memory, request)
    for done in range(0, times, 256):
        count = min(256, times - done)
        vectors = struct.pack("2Q", memory, len(request)) * count
        assert giver.call("writev", device, vectors, count) == count * len(request)
    reply = giver.read(device, 2048)
    giver.close(device)
    giver.close(pidfd)
    return reply


def take_back(giver, number):
    giver.request(pb.ACTION_TAKE_BACK, pb.Call(take_back=pb.TakeBackCall()), delegation=number)


def new_token(site, tag, seconds=600, signer=SIGNER, monitor_key=None):
    payload = pb.Token(
        signer=bytes(signer.verify_key),
        monitor_key=monitor_key or site.root.request(pb.ACTION_STATUS)[0].status.monitor_key,
        tag=tag,
        expires=int(guest_time(site)) + seconds,
        id=os.urandom(16),
    ).SerializeToString()
    signature = signer.sign(b"citadel token 1" + hashlib.sha256(payload).digest()).signature
    envelope = pb.Envelope(format=1, payload=payload, signature=signature).SerializeToString()
    return base64.urlsafe_b64encode(b"CITADELT" + envelope).decode().rstrip("=")


def present(probe, token):
    probe.request(pb.ACTION_PRESENT, pb.Call(present=pb.PresentCall(token=token)))
    return probe


def publish(probe, source, target, destination=b""):
    """Both are descriptors."""
    call = pb.Call(publish=pb.PublishCall(destination=destination))
    return probe.request(pb.ACTION_PUBLISH, call, fd=source, target_fd=target)[1].published.sha256


def reading(fd):
    return pb.Flow(fd=fd, read=True)


def writing(fd):
    return pb.Flow(fd=fd, write=True)


def connecting(port, host="127.0.0.1"):
    address = ipaddress.IPv6Address(host if ":" in host else f"::ffff:{host}").packed
    return pb.Flow(kind=pb.FLOW_KIND_CONNECT, write=True, address=address, port=port)


def accepting(port):
    return pb.Flow(kind=pb.FLOW_KIND_ACCEPT, write=True, port=port)


def reserve(probe, *flows):
    return [*probe.request(pb.ACTION_RESERVE, flows=pb.Flows(flows=flows))[0].verdicts]


def kernel_status(site):
    return site.root.request(pb.ACTION_STATUS)[0].status


def round_trips(site):
    """The kernel's count of questions, and the monitor's of decisions."""
    _, result = site.root.request(pb.ACTION_CALL, pb.Call(status=pb.StatusCall()))
    return kernel_status(site).questions, result.status.decisions


def log_entries(site, *options):
    lines = site.guest.run(["citadel", "log", "--json", *options]).stdout.splitlines()
    return [json.loads(line) for line in lines]
