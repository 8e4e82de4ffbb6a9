# SPDX-License-Identifier: Apache-2.0
"""Plays the kernel's end of the link to a real monitor. It enforces nothing."""

import hashlib
import itertools
import os
import select
import socket
import struct
import subprocess
import tempfile
import time
from collections import deque
from contextlib import suppress
from functools import partial

import owner_end
from link_messages import MAKER, pb, sign, subject
from nacl.signing import SigningKey
from noise.connection import Keypair, NoiseConnection

MAX_FRAME = 65536
MAX_BODY = 32768
PIECE = 32000
TIMEOUT = 120


def unpadded(data):
    """A box may itself end in zeros."""
    end = 0
    while data.startswith(b"CITADELS", end) and len(data) >= end + 24:
        end += 48 + sum(struct.unpack_from("<II", data, end + 16)) + 16
    return data[:end] + data[end:].rstrip(b"\0")


class Gone(Exception):
    """The monitor has closed the link."""


class Process:
    """One run of the monitor, and its link."""

    def __init__(self, link, command, **options):
        self.link = link
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.popen = subprocess.Popen(command, stdout=self._log, stderr=self._log, **options)

    def wait_for_frame(self):
        if self.popen.returncode is not None:
            raise Gone(self.log())
        exited = os.pidfd_open(self.popen.pid)
        readable, _, _ = select.select([self.link, exited], [], [], TIMEOUT)
        os.close(exited)
        assert readable, "the monitor is silent"
        if self.link not in readable:
            raise Gone(self.log())

    def poll(self, look):
        """Returns the first thing that `look` finds while the monitor runs."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            running = self.popen.poll() is None
            if (found := look()) is not None:
                return found
            if not running:
                raise Gone(self.log())
            assert time.monotonic() < deadline, self.log()
            time.sleep(0.005)

    def is_waiting(self):
        """After the kernel's first frame: does it wait for its data key, rather than answer?"""

        def look():
            if select.select([self.link], [], [], 0)[0]:
                return False
            return ": waiting: " in self.log() or None

        return self.poll(look)

    def send(self, kind, payload):
        try:
            self.link.send(bytes([kind]) + payload)
        except ConnectionError as error:
            raise Gone(self.log()) from error

    def notify(self, notice):
        self.send(pb.FRAME_TYPE_NOTICE, bytes([notice]))

    def receive(self, kind):
        frame = b""
        self.wait_for_frame()
        with suppress(ConnectionError):
            frame = self.link.recv(MAX_FRAME + 1)
        if not frame:
            raise Gone(self.log())
        assert frame[0] == kind, frame
        assert len(frame) <= MAX_FRAME
        return frame[1:]

    def log(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode()

    def wait(self):
        status = self.popen.wait(TIMEOUT)
        assert "Sanitizer" not in self.log()
        assert "runtime error" not in self.log()
        return status

    def failure(self):
        """What it said before it gave up."""
        assert self.wait() == 1, self.log()
        return self.log()

    def close(self):
        self.popen.terminate()
        try:
            self.wait()
        finally:
            self.popen.kill()
            self.link.close()
            self._log.close()


class Kernel:
    """Lasts for one boot, through any number of monitors."""

    def __init__(self, program, state):
        self.program = program
        self.launch = self.launch_natively
        self.state = state
        # No test may reach this machine's own TPM.
        self.tpm_device = state / "no-tpm"
        self.key = None
        # What the kernel has pinned, if that is not `key`; and the data keys before this one.
        self.pin, self.former = None, []
        self.owner = SigningKey.generate()
        self.data_key = os.urandom(32)
        self.for_sgx = False
        self.checkpoint = b""
        self.processes = []
        self.named_files = {}
        self.epoch = None
        # What a path resolves to: another path for a link, or bytes for a problem.
        self.files = {}
        self.contents = {}
        self._ids = itertools.count(1)

    def close(self):
        while self.processes:
            self.processes.pop().close()

    def reboot(self):
        self.key, self.pin, self.checkpoint = None, None, b""
        return self

    # The link

    def launch_natively(self, **options):
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            command = [self.program, "--state", self.state, "--link-fd", str(theirs.fileno())]
            command += ["--tpm", self.tpm_device]
            return Process(ours, command, pass_fds=[theirs.fileno()], **options)

    def spawn(self):
        self.processes.append(self.launch())
        return self.processes[-1]

    def shake_hands(self, process):
        """All that comes before the kernel's last notice. A new monitor is given its data key."""
        noise = self._greet(process)
        if not noise and process.is_waiting():
            assert "citadel init" in process.log(), process.log()
            self.monitor = process
            if (result := self.hand_over()).code:
                process.popen.kill()
                raise Gone(result.message)
        return self._finish_handshake(process, noise)

    def start_waiting(self):
        """Starts a monitor that has no data key. Once it has one, call resume()."""
        self.monitor = self.spawn()
        self._greeting = self._greet(self.monitor)
        assert self.monitor.is_waiting(), self.monitor.log()
        return self

    def resume(self):
        return self.accept(self.monitor, self._finish_handshake(self.monitor, self._greeting))

    def _greet(self, process):
        if self.key:
            return self._begin_handshake(process)
        process.notify(pb.NOTICE_NO_KEY)
        return None

    def _finish_handshake(self, process, noise):
        if not noise:
            self.key = process.receive(pb.FRAME_TYPE_KEY)
            noise = self._begin_handshake(process)
        assert noise.read_message(process.receive(pb.FRAME_TYPE_HANDSHAKE)) == b""
        return noise

    def _begin_handshake(self, process):
        noise = NoiseConnection.from_name(b"Noise_NK_25519_ChaChaPoly_SHA256")
        noise.set_as_initiator()
        noise.set_prologue(b"citadel link 1")
        noise.set_keypair_from_public_bytes(Keypair.REMOTE_STATIC, self.pin or self.key)
        noise.start_handshake()
        process.send(pb.FRAME_TYPE_HANDSHAKE, noise.write_message())
        return noise

    def admit(self, process, noise):
        process.notify(pb.NOTICE_ACCEPTED)
        batch = pb.ToMonitor(records=[{"checkpoint": {"data": self.checkpoint}}])
        process.send(pb.FRAME_TYPE_SEALED, noise.encrypt(batch.SerializeToString()))

    def start(self):
        self.monitor = self.spawn()
        return self.accept(self.monitor, self.shake_hands(self.monitor))

    def accept(self, process, noise):
        self.monitor, self.noise = process, noise
        self.admit(process, noise)
        self._replies, self._staged, self.epochs, self.frames = deque(), {}, 0, 0
        while not self.epochs:
            self._read_frame()
        self.renew()
        return self

    def failed_start(self):
        """What a monitor that does not start says."""
        with suppress(Gone):
            self.start()
            raise AssertionError(f"it started: {self.monitor.log()}")
        return self.monitor.failure()

    def stop(self):
        self.monitor.popen.terminate()
        assert self.monitor.wait() == 0

    def restart(self):
        self.stop()
        return self.start()

    def plant(self, filler, script):
        """Runs SQL on the store, as whoever has the data key can, and starts the monitor again."""
        self.stop()
        program, launch = self.program, self.launch
        self.program = filler
        self.launch = partial(self.launch_natively, env={"FILL_STORE": script})
        self.start().renew()
        self.stop()
        self.program, self.launch = program, launch
        return self.start()

    def send_sealed(self, plain):
        self.monitor.send(pb.FRAME_TYPE_SEALED, self.noise.encrypt(plain))

    def _read_frame(self):
        plain = self.noise.decrypt(self.monitor.receive(pb.FRAME_TYPE_SEALED))
        self.frames += 1
        for record in pb.ToKernel.FromString(plain).records:
            kind = record.WhichOneof("record")
            if kind == "named_file":
                assert record.named_file.id != 0
                assert record.named_file.id not in self._staged
                self._staged[record.named_file.id] = record.named_file
            elif kind == "checkpoint":
                self.checkpoint = record.checkpoint.data
            elif kind == "epoch":
                self.named_files, self._staged = self._staged, {}
                self.epoch = record.epoch.id
                self.epochs += 1
            else:
                assert not self._staged, "named files were not followed by an Epoch"
                self._replies.append(getattr(record, kind))

    def replies(self, count):
        while len(self._replies) < count:
            self._read_frame()
        return [self._replies.popleft() for _ in range(count)]

    def exchange(self, kind, *messages):
        """Send records of one kind in one frame, and return their replies."""
        for message in messages:
            message.id = next(self._ids)
        self.send_sealed(pb.ToMonitor(records=[{kind: m} for m in messages]).SerializeToString())
        replies = self.replies(len(messages))
        assert [reply.id for reply in replies] == [message.id for message in messages]
        return replies

    def renew(self):
        return self.exchange("renew", pb.Renew())[0]

    def report(self, *events):
        self.send_sealed(pb.ToMonitor(records=[{"event": e} for e in events]).SerializeToString())

    # The owner

    def call_mailbox(self, **call):
        return self.monitor.poll(owner_end.post(self.state, pb.Call(**call).SerializeToString()))

    def hand_over(self, **changes):
        """The Result of giving a waiting monitor its data key."""
        to = self.call_mailbox(attest={"nonce": bytes(32)}).evidence.key
        fields = {"to": to, "data_key": self.data_key, "for_sgx": self.for_sgx, **changes}
        return self.call_mailbox(order={"order": owner_end.handover(self.owner, **fields)})

    def order(self, key=None, **fields):
        fields = {"monitor_key": self.key, "serial": next(self._ids), **fields}
        return owner_end.order(key or self.owner, **fields)

    def rotation(self, data_key, owner, signer=None, **changes):
        """An order to take this data key and this owner."""
        to = self.call(attest={"nonce": bytes(32), "for_rotation": True}).evidence.key
        fields = {"to": to, "replaces": self.key, "for_sgx": self.for_sgx, **changes}
        sealed = owner_end.succession(data_key=data_key, owner=owner, **fields)
        return self.order(signer, rotation={"succession": sealed})

    def note_rotation(self, data_key, owner):
        self.former.insert(0, self.data_key)
        self.pin, self.key = self.pin or self.key, owner_end.link_key(data_key)
        self.data_key, self.owner = data_key, owner

    def rotate(self, owner=None):
        keys = os.urandom(32), owner or self.owner
        result = self.call(order={"order": self.rotation(*keys)})
        if not result.code:
            self.note_rotation(*keys)
        return result

    def secret_order(self, name, value, **fields):
        """To remove the secret, if the value is None."""
        sealed = b"" if value is None else owner_end.seal_secret(value, self.key)
        return self.order(secret={"name": name, "sealed": sealed}, **fields)

    def set_secret(self, name, value, **fields):
        return self.call(order={"order": self.secret_order(name, value, **fields)})

    def set_key(self, name, kind, private=None):
        """Makes or imports a key of this kind, or removes it if that is None."""
        content = {"name": name, "type": f"KEY_TYPE_{(kind or 'unset').upper()}"}
        if private is not None:
            content["sealed"] = owner_end.seal(private, self.key)
        return self.call(order={"order": self.order(signing_key=content)})

    def sign(self, caller, key, data, **fields):
        call = {"sign": {"key": key, "data": data, **fields}}
        return self.relay(pb.ACTION_SIGN, call, caller=caller)[1]

    def flush_log(self):
        """Returns the log's head, once the disk has it."""
        head = owner_end.open_head(self.call(log={}).log)
        self.monitor.poll(lambda: self.call(log={}).log.written >= head.number or None)
        return head

    def blocks(self):
        return owner_end.read_blocks(self.state, self.data_key, *self.former)

    def events(self, *kinds):
        """All logged events of these kinds, each with its count."""
        self.flush_log()
        found = (pair for block in self.blocks() for pair in block.events(self.owner))
        return [(event, count) for event, count in found if event.kind in kinds]

    # Questions

    def ask(self, asker, operation, label=b"", destination=None):
        question = pb.Question(
            subject=asker, operation=operation, object=label, destination=destination
        )
        return self.exchange("question", question)[0]

    def verdict(self, *question):
        return self.ask(*question).verdict

    # Clients

    def relay(self, action, call=None, **fields):
        """The RelayReply, and the Result in it."""
        fields = {"caller": subject(uid=0), "handle": 1, **fields}
        if call is not None:
            fields["body"] = pb.Call(**call).SerializeToString()
        reply = self.exchange("relay", pb.Relay(action=action, **fields))[0]
        assert len(reply.body) <= MAX_BODY
        result = pb.Result.FromString(reply.body)
        assert bool(result.code) == bool(result.message)
        assert not result.code or not (
            reply.granted or reply.label or reply.HasField("instruction")
        )
        return reply, result

    def call(self, admin=True, handle=1, **call):
        return self.relay(pb.ACTION_CALL, call, admin=admin, handle=handle)[1]

    def status(self):
        return self.call(status={}).status

    def change(self, caller, **change):
        return self.relay(pb.ACTION_CHANGE, {"change": change}, caller=caller)

    def relabel(self, caller, label, damaged=False, **change):
        call = {"change": change}
        return self.relay(pb.ACTION_RELABEL, call, caller=caller, object=label, damaged=damaged)

    def publish(self, caller, label, name=b"/file"):
        """The second of a publication's two relays, which is the one that lets the bytes out."""
        fields = {"caller": caller, "object": label, "name": name}
        resolved = {"digest": hashlib.sha256(name).digest()}
        return self.relay(pb.ACTION_PUBLISH, {"publish": {}}, resolved=resolved, **fields)

    def create(self, name, caller=None):
        return self.relay(pb.ACTION_CALL, {"create": {"name": name}}, caller=caller or subject())[1]

    def label(self, *tags):
        reply, result = self.change(subject(uid=MAKER), add=tags)
        assert reply.granted, result.message
        return reply.label

    def describe(self, label, **fields):
        return self.relay(pb.ACTION_DESCRIBE, {"describe": {}}, object=label, **fields)[1]

    def tags(self, label):
        result = self.describe(label)
        assert result.code == pb.CODE_OK, result.message
        return {*result.label.secrecy, *result.label.integrity}

    def why(self, *refusals, **fields):
        """Asked by the process that was refused, unless a caller is given."""
        fields = {"caller": refusals[0].question.subject if refusals else subject(), **fields}
        return self.relay(pb.ACTION_WHY, {"why": {}}, refusals={"refusals": refusals}, **fields)[1]

    def explain(self, refusal):
        (explanation,) = self.why(refusal).why.plain.explanations
        return explanation

    # The gateway

    def reach(self, caller, target, relay=None, **fields):
        """The RelayReply and the Reach, for "NAME[:PORT]" or "METHOD NAME[:PORT]/PATH"."""
        method, _, place = target.rpartition(" ")
        authority, slash, path = place.partition("/")
        name, _, port = authority.partition(":")
        call = {"name": name, "port": int(port or 443), "method": method, "path": slash + path}
        reply, result = self.relay(
            pb.ACTION_GATEWAY, {"reach": {**call, **fields}}, caller=caller, **(relay or {})
        )
        assert result.code == pb.CODE_OK, result.message
        assert result.reach.allowed != bool(result.reach.refusal)
        return reply, result.reach

    def reaches(self, caller, target, **fields):
        return self.reach(caller, target, **fields)[1].allowed

    def link(self, step, relay=None, **fields):
        """The RelayReply and the Result, for one of the broker's steps in linking a network."""
        call = {"link": {"step": f"LINK_STEP_{step}", **fields}}
        return self.relay(pb.ACTION_GATEWAY, call, **{"for_link": True, **(relay or {})})

    # Policies

    def bundle(self, rows, key=None, **fields):
        policy = pb.Policy(**{"monitor_key": self.key, "serial": next(self._ids), **fields})
        policy.MergeFrom(rows.policy)
        return sign(policy.SerializeToString(), key or self.owner)

    def upload(self, bundle, handle=1):
        for offset in range(0, len(bundle), PIECE):
            piece = {
                "offset": offset,
                "total": len(bundle),
                "data": bundle[offset : offset + PIECE],
            }
            result = self.call(upload=piece, handle=handle)
            assert result.code == pb.CODE_OK, result.message

    def download(self):
        bundle = b""
        while data := self.call(download={"offset": len(bundle)}).piece.data:
            bundle += data
        return bundle

    def file_id(self, path):
        digest = hashlib.sha256(self.files.get(path, path).encode()).digest()
        return pb.FileId(inode=int.from_bytes(digest[:8]), handle=digest[8:])

    def resolve(self, instruction):
        path = instruction.path.decode()
        if isinstance(self.files.get(path), bytes):
            return pb.Resolved(problem=self.files[path])
        content = self.contents.get(self.files.get(path, path), b"")
        return pb.Resolved(file=self.file_id(path), digest=hashlib.sha256(content).digest())

    def named_file(self, kind, path):
        file = self.file_id(path)
        (found,) = (
            named_file.id
            for named_file in self.named_files.values()
            if named_file.kind == kind
            and (named_file.path == path.encode() or named_file.file == file)
        )
        return found

    def step(self, step=pb.STEP_FIRST, **fields):
        call = {"apply": {}} if step == pb.STEP_FIRST else None
        return self.relay(pb.ACTION_APPLY, call, step=step, **{"admin": True, **fields})

    def commit(self, bundle, handle=1):
        """Apply as far as the first instruction to label."""
        self.upload(bundle, handle)
        reply, result = self.step(handle=handle)
        while (instruction := reply.instruction).kind == pb.INSTRUCTION_KIND_RESOLVE:
            reply, result = self.step(
                pb.STEP_RESOLVED,
                index=instruction.index,
                resolved=self.resolve(instruction),
                handle=handle,
            )
        return reply, result

    def apply_bundle(self, bundle):
        reply, result = self.commit(bundle)
        while reply.instruction.kind == pb.INSTRUCTION_KIND_LABEL:
            reply, result = self.step(pb.STEP_LABELLED, index=reply.instruction.index)
        return result

    def apply(self, rows):
        result = self.apply_bundle(self.bundle(rows))
        assert result.code == pb.CODE_OK, result.message
        return result.status

    def store(self):
        """The files of the store, which is all but the log and the mailbox, less their padding."""
        paths = (path for path in self.state.iterdir() if path.stem not in ("log", "mailbox"))
        return {path.name: unpadded(path.read_bytes()) for path in paths}
