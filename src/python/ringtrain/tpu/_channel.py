"""Messages between the trainer and its worker, as src/ringtrain/tpu/jax_worker.h defines them."""

from __future__ import annotations

import json
import math
import socket
import struct
from typing import Any, NamedTuple

_LENGTHS = struct.Struct("=qq")


class Message(NamedTuple):
    fields: dict[str, Any]
    data: bytes = b""

    def encode(self) -> bytes:
        fields = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in self.fields.items()
        }
        text = json.dumps(fields).encode()
        return _LENGTHS.pack(len(text), len(self.data)) + text + self.data

    @staticmethod
    def decode(encoded: bytes) -> Message:
        """Ignores any padding after the message."""
        text_bytes, data_bytes = _LENGTHS.unpack_from(encoded)
        data_start = _LENGTHS.size + text_bytes
        fields = json.loads(encoded[_LENGTHS.size : data_start])
        return Message(fields, encoded[data_start : data_start + data_bytes])


class Channel:
    def __init__(self, descriptor: int) -> None:
        # The descriptor itself stays open until the process ends, which the trainer waits for.
        self._socket = socket.fromfd(descriptor, socket.AF_UNIX, socket.SOCK_STREAM)
        self._reader = self._socket.makefile("rb")

    def receive(self) -> Message:
        lengths = self._reader.read(_LENGTHS.size)
        return Message.decode(lengths + self._reader.read(sum(_LENGTHS.unpack(lengths))))

    def send(self, message: Message) -> None:
        self._socket.sendall(message.encode())
