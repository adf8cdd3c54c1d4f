"""Just enough of Hadoop's RPC to show a token and make calls."""

import base64
import hashlib
import io
import re
import socket

from bench.overload.ports import Address
from bench.testbed import host

PREAMBLE = b"hrpc\x09\x00\xdf"
CLIENT_PROTOCOL = b"org.apache.hadoop.hdfs.protocol.ClientProtocol"
CONTEXT_CALL, SASL_CALL = -3, -33
NEGOTIATE, INITIATE = 1, 2
# In a reply's header, field 2 is the status, and 0 is success.
SUCCESS = re.compile(rb"\x08[\x80-\xff]*.\x10\x00", re.DOTALL)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delimited(content: bytes) -> bytes:
    return varint(len(content)) + content


def message(*fields: int | bytes | None) -> bytes:
    """A protobuf message, whose fields are numbered from 1."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + delimited(value)
        for number, value in enumerate(fields, start=1)
        if value is not None
    )


def frame(call_id: int, *parts: bytes) -> bytes:
    """With no client id, so that the same frame may be sent again as a new call."""
    header = message(2, 0, (call_id << 1) ^ (call_id >> 31), b"")
    body = b"".join(map(delimited, [header, *parts]))
    return len(body).to_bytes(4) + body


def call(method: str, *fields: int | bytes) -> bytes:
    return frame(0, message(method.encode(), CLIENT_PROTOCOL, 1), message(*fields))


def mkdirs(path: str) -> bytes:
    return call("mkdirs", path.encode(), message(0o755), True)


def digest_response(token: str, nonce: str) -> bytes:
    stored = io.BytesIO(base64.urlsafe_b64decode(token + "=="))
    # Both parts are short enough for one byte to give their length.
    user, password = (base64.b64encode(stored.read(stored.read(1)[0])).decode() for _ in range(2))

    def md5(text: str, prefix: bytes = b"") -> str:
        return hashlib.md5(prefix + text.encode()).hexdigest()

    key = md5(f":{nonce}:once", bytes.fromhex(md5(f"{user}:default:{password}")))
    proof = md5(f"{key}:{nonce}:00000001:once:auth:{md5('AUTHENTICATE:/default')}")
    return (
        f'username="{user}",realm="default",nonce="{nonce}",nc=00000001,cnonce="once",'
        f'digest-uri="/default",response={proof},qop=auth'
    ).encode()


class Connection:
    """Has proved `token`, which is in its URL form."""

    def __init__(self, address: Address, token: str) -> None:
        self.socket = socket.create_connection(address, timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        offer = self.ask(PREAMBLE + frame(SASL_CALL, message(None, NEGOTIATE)))
        nonce = offer.partition(b'nonce="')[2].partition(b'"')[0].decode()
        way = message(b"TOKEN", b"DIGEST-MD5", b"", b"default")
        self.ask(frame(SASL_CALL, message(None, INITIATE, digest_response(token, nonce), way)))
        self.socket.sendall(frame(CONTEXT_CALL, message(None, None, CLIENT_PROTOCOL)))

    def ask(self, request: bytes) -> bytes:
        self.socket.sendall(request)
        return self.reply()

    def reply(self) -> bytes:
        reply = self._read(int.from_bytes(self._read(4)))
        host.expect(SUCCESS.match(reply, 1), f"a call failed: {reply[:300]!r}")
        return reply

    def _read(self, count: int) -> bytes:
        received = b""
        while len(received) < count:
            more = self.socket.recv(count - len(received))
            host.expect(more, "the server closed the connection")
            received += more
        return received

    def close(self) -> None:
        self.socket.close()
