"""An enrolled host that speaks the control protocol by hand, so that it can say anything."""

import ctypes
import itertools
import socket
import struct

from protobuf import message

SODIUM = ctypes.CDLL("libsodium.so.23")
HEADER_BYTES, TAG_BYTES = 26, 16
SEALED, UNKNOWN_CHANNEL = 1, 2
GREETING = b"\0SP\0\0\x30\0\0"  # nanomsg over TCP, from a REQ socket


def pairs(number, labels):
    return [(number, message((1, name), (2, value))) for name, value in labels.items()]


def process(pid, **labels):
    """A field of a Poll, like the next two."""
    return 5, message((1, pid), (2, 1), (3, 1), *pairs(4, labels))


def run_status(run, state):
    return 7, message((1, run), (2, state))


def firing(id, rule, state, **labels):
    number = ("asks", "taken", "suppressed").index(state)
    return 21, message((1, id), (2, rule), (3, 1), *pairs(5, labels), (6, "{}"), (8, number))


def pids(fleet):
    return fleet.sql("SELECT string_agg(pid::text, ',' ORDER BY pid) FROM process")


class Impostor:
    def __init__(self, fleet, name):
        fleet.join_token = fleet.join_token or fleet.new_token("agent")
        enrolled = fleet.http("POST", "/api/v1/enrolments", {"host": name}, fleet.join_token)[1]
        self.fleet, self.credential = fleet, enrolled["credential"]
        self.hello = {"version": "0", "labels": {"host": "web-1"}, "abilities": ["triggers"]}
        self.channel = self.http("POST", "/channels", self.hello)[1]
        self.counters = itertools.count(1)
        self.socket = fleet.stack.enter_context(self.connect())
        self.socket.sendall(GREETING)
        self.receive(len(GREETING))

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.channel["control_port"]), timeout=60)

    def http(self, method, path, body=None):
        return self.fleet.http(method, f"/api/v1{path}", body, self.credential)

    def seal(self, *fields, counter=None, key="to_collector", channel=None):
        """A Poll that has the whole list of processes, and so is answered at once."""
        plain = message((1, 1), (4, 1), *fields)
        header = bytes([1, SEALED]) + bytes.fromhex(channel or self.channel["id"])
        header += struct.pack("<Q", counter or next(self.counters))
        sealed = ctypes.create_string_buffer(len(plain) + TAG_BYTES)
        sized = [word for part in (plain, header) for word in (part, ctypes.c_uint64(len(part)))]
        SODIUM.crypto_aead_xchacha20poly1305_ietf_encrypt(
            sealed, None, *sized, None, header[2:], bytes.fromhex(self.channel[key])
        )
        return header + sealed.raw

    def send(self, frame):
        self.socket.sendall(struct.pack(">QI", len(frame) + 4, 1 << 31) + frame)

    def receive(self, size):
        data = b""
        while len(data) < size:
            data += (more := self.socket.recv(size - len(data)))
            assert more, "the collector hung up"
        return data

    def exchange(self, frame):
        """The next answer. Frames are read in order, so none sent earlier is still waiting."""
        self.send(frame)
        return self.answer()

    def answer(self):
        return self.receive(int.from_bytes(self.receive(8), "big"))[4:]

    def poll(self, *fields):
        frame = self.seal(*fields)
        answer = self.exchange(frame)
        assert answer[:HEADER_BYTES] == frame[:HEADER_BYTES]
        return answer
