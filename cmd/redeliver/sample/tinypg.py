"""Just enough of a PostgreSQL client for the sample to need no package.

It is no part of redeliver's protocol: a real consumer uses its usual driver.
"""

from __future__ import annotations

import os
import socket
import struct
from io import BufferedRWPair


class Connection:
    """Connects on first use, as the PG* variables say. Every failure is an OSError."""

    def __init__(self) -> None:
        self.stream: BufferedRWPair | None = None

    def execute(self, sql: str, *values: object) -> int:
        """Run one statement and return how many rows it affected."""
        texts = [str(value).encode() for value in values]
        bound = b"".join(struct.pack("!i", len(text)) + text for text in texts)
        return self.exchange(
            message(b"P", b"\0" + sql.encode() + b"\0\0\0")
            + message(b"B", b"\0\0\0\0" + struct.pack("!h", len(texts)) + bound + b"\0\0")
            + message(b"E", b"\0\0\0\0\0")
            + message(b"S", b"")
        )

    def commit(self) -> None:
        self.execute("COMMIT")

    def close(self) -> None:
        stream, self.stream = self.stream, None
        if stream:
            try:
                stream.close()
            except OSError:
                pass  # it was cut already

    def connect(self) -> BufferedRWPair:
        env = os.environ
        with socket.create_connection((env["PGHOST"], int(env["PGPORT"]))) as connection:
            self.stream = stream = connection.makefile("rwb")
        settings = f"user\0{env['PGUSER']}\0database\0{env['PGDATABASE']}\0\0"
        self.exchange(message(b"", struct.pack("!hh", 3, 0) + settings.encode()))
        return stream

    def exchange(self, request: bytes) -> int:
        """Send a request and read replies until the server is ready for another."""
        stream, rows = self.stream or self.connect(), 0
        while True:
            stream.write(request)
            stream.flush()
            request, head = b"", stream.read(5)
            if len(head) < 5:
                raise OSError("the connection was cut")
            kind, body = head[:1], stream.read(int.from_bytes(head[1:], "big") - 4)
            if kind == b"R" and any(body):
                request = message(b"p", os.environ["PGPASSWORD"].encode() + b"\0")
            elif kind == b"E":
                raise OSError(body.partition(b"\0M")[2].partition(b"\0")[0].decode())
            elif kind == b"C":
                count = body.rstrip(b"\0").rpartition(b" ")[2]
                rows = int(count) if count.isdigit() else 0
            elif kind == b"Z":
                return rows


def message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!i", len(body) + 4) + body
