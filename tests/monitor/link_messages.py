# SPDX-License-Identifier: Apache-2.0
"""The messages of proto/, compiled when the tests start, and shorthands for making them."""

import hashlib
import ipaddress
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PROTO = Path(__file__).parents[2] / "proto"


def compile_messages():
    """Every message by its name, and every enum value by its own."""
    with tempfile.NamedTemporaryFile() as output:
        subprocess.run(
            ["protoc", f"-I{PROTO}", f"-o{output.name}", *sorted(PROTO.glob("*.proto"))], check=True
        )
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read()).file
    classes = message_factory.GetMessages(files, pool=descriptor_pool.DescriptorPool())
    return SimpleNamespace(
        **{name.removeprefix("citadel."): made for name, made in classes.items()},
        **{v.name: v.number for file in files for enum in file.enum_type for v in enum.value},
    )


pb = compile_messages()

READ, WRITE = pb.OPERATION_READ, pb.OPERATION_WRITE
LOOKUP, CREATE, HOLD = pb.OPERATION_LOOKUP, pb.OPERATION_CREATE, pb.OPERATION_HOLD
REFUSE, ALLOW, TAINT = pb.VERDICT_REFUSE, pb.VERDICT_ALLOW, pb.VERDICT_TAINT

ALICE, BOB = 1000, 1001
# The user whom Rows.tags() lets make any label, so that tests can get at label ids.
MAKER = 999
UNKNOWN_LABEL = b"no such label 16"


def subject(label=b"", uid=ALICE, **fields):
    return pb.Subject(label=label, uid=uid, **{"gid": uid, **fields})


def refusal(asker, operation, label=b"", destination=None, **fields):
    question = pb.Question(
        subject=asker, operation=operation, object=label, destination=destination
    )
    return pb.Refusal(question=question, **fields)


def mapped(address):
    packed = ipaddress.ip_address(address).packed
    return packed if len(packed) == 16 else bytes(10) + b"\xff\xff" + packed


def connect(address, port, kind=pb.DESTINATION_KIND_CONNECT):
    return pb.Destination(kind=kind, address=mapped(address), port=port)


def accept(port):
    return pb.Destination(kind=pb.DESTINATION_KIND_ACCEPT, port=port)


def directory(*named_files):
    return pb.Destination(kind=pb.DESTINATION_KIND_DIRECTORY, named_files=named_files)


def unix_socket(*named_files):
    return pb.Destination(kind=pb.DESTINATION_KIND_SOCKET, named_files=named_files)


def inner_address(key):
    """In shared networks, of the host whose monitor has this key."""
    return bytes([241, key[0], key[1], 1 + key[2] % 254])


def peer(key):
    return pb.Destination(kind=pb.DESTINATION_KIND_PEER, address=mapped(inner_address(key)))


def who(text):
    if isinstance(text, bytes):
        return pb.Who(kind=pb.WHO_KIND_KEY, key=text)
    kind, _, number = str(text).rpartition(":")
    if number == "anyone":
        return pb.Who(kind=pb.WHO_KIND_ANYONE)
    return pb.Who(kind=pb.WHO_KIND_GROUP if kind == "group" else pb.WHO_KIND_USER, id=int(number))


class Rows:
    """Builds a Policy. Each row is on the next line."""

    def __init__(self):
        self.policy = pb.Policy(source="test.sql")
        self.line = 0

    def add(self, table, **columns):
        self.line += 1
        getattr(self.policy, table).add(line=self.line, **columns)
        return self

    def tags(self, *names, kind="secrecy", **columns):
        for name in names:
            self.add("tags", name=name, kind=kind, **columns).grant(MAKER, name, "add")
        return self

    def family(self, name, creator=ALICE, **columns):
        return self.add("tags", name=name, **{"kind": "secrecy", **columns}).grant(
            creator, name, "create"
        )

    def integrity(self, *names):
        return self.tags(*names, kind="integrity")

    def path(self, path, tag, **columns):
        return self.add("paths", path=path, tag=tag, **columns)

    def grant(self, to, tag, privilege, **columns):
        return self.add("grants", who=who(to), tag=tag, privilege=privilege, **columns)

    def release(self, to, tag, destination, **columns):
        return self.add("releases", who=who(to), tag=tag, destination=destination, **columns)

    def endorse(self, to, tag, destination, **columns):
        return self.add("endorsements", who=who(to), tag=tag, destination=destination, **columns)

    def trial(self, to, tag, until=2**33):
        return self.add("trials", who=who(to), tag=tag, until=until)

    def host(self, name, address="", **columns):
        return self.add("hosts", name=name, address=address, **columns)

    def credential(self, to, tag, destination, secret="api", **columns):
        columns = {"header": "Authorization: Bearer {}", "secret": secret, **columns}
        return self.add("credentials", who=who(to), tag=tag, destination=destination, **columns)

    def signer(self, to, key, **columns):
        return self.add("signers", who=who(to), key=key, **columns)

    def peer(self, name, key, address="192.0.2.1:7420"):
        return self.add("peers", name=name, key=key.hex(), address=address)

    def conflict(self, tag, other, **columns):
        return self.add("conflicts", tag=tag, other=other, **columns)

    def setting(self, name, value, **columns):
        return self.add("settings", name=name, value=value, **columns)


def sign(payload, key, version=1, magic=b"CITADELB", context=b"citadel bundle 1"):
    """A file holding the packed message: by default, a bundle."""
    signature = key.sign(context + hashlib.sha256(payload).digest()).signature
    envelope = pb.Envelope(format=version, payload=payload, signature=signature)
    return magic + envelope.SerializeToString()
