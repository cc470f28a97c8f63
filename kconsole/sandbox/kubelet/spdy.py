"""Serves as much of SPDY/3.1 as Kubernetes uses for exec and port forwards: named byte streams."""

import asyncio
import struct
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from kconsole.tasks import start_task

_SYN_STREAM, _SYN_REPLY, _RST_STREAM, _PING, _GOAWAY = 1, 2, 3, 6, 7
_CONTROL_BIT, _CONTROL, _FIN = 0x8000_0000, 0x8003_0000, 1
_KNOWN_WORDS = (
    b"options,head,post,put,delete,trace,accept,accept-charset,accept-encoding,accept-language,"
    b"accept-ranges,age,allow,authorization,cache-control,connection,content-base,content-encoding,"
    b"content-language,content-length,content-location,content-md5,content-range,content-type,date,"
    b"etag,expect,expires,from,host,if-match,if-modified-since,if-none-match,if-range,"
    b"if-unmodified-since,last-modified,location,max-forwards,pragma,proxy-authenticate,"
    b"proxy-authorization,range,referer,retry-after,server,te,trailer,transfer-encoding,upgrade,"
    b"user-agent,vary,via,warning,www-authenticate,method,get,status,200 OK,version,HTTP/1.1,url,"
    b"public,set-cookie,keep-alive,origin"
)
DICTIONARY = b"".join(len(word).to_bytes(4) + word for word in _KNOWN_WORDS.split(b",")) + (
    b"100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505"
    b"203 Non-Authoritative Information204 No Content301 Moved Permanently400 Bad Request"
    b"401 Unauthorized403 Forbidden404 Not Found500 Internal Server Error501 Not Implemented"
    b"503 Service UnavailableJan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec 00:00:00 "
    b"Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMTchunked,text/html,image/png,image/jpg,image/gif,"
    b"application/xml,application/xhtml+xml,text/plain,text/javascript,publicprivatemax-age="
    b"gzip,deflate,sdchcharset=utf-8charset=iso-8859-1,utf-,*,enq=0."
)
"""With which the protocol's specification has every header block compressed."""


class Stream:
    """One stream that the client has opened."""

    def __init__(self, session: "SpdySession", stream_id: int, headers: dict[str, str]) -> None:
        self.headers = headers
        self.incoming = asyncio.StreamReader()
        self._session = session
        self._stream_id = stream_id

    async def write(self, data: bytes) -> None:
        await self._session.send(self._stream_id, flags=0, payload=data)

    async def close(self) -> None:
        await self._session.send(self._stream_id, flags=_FIN, payload=b"")


class SpdySession:
    """One connection, from its upgrade on."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._inflate = zlib.decompressobj(zdict=DICTIONARY)
        self._deflate = zlib.compressobj(zdict=DICTIONARY)
        self._streams: dict[int, Stream] = {}
        self._streams_to_accept: asyncio.Queue[Stream | None] = asyncio.Queue()

    async def accept(self) -> Stream:
        """Wait for the client's next stream; raise ConnectionError once it has left."""
        if (stream := await self._streams_to_accept.get()) is None:
            raise ConnectionResetError
        return stream

    async def send(self, first_word: int, flags: int, payload: bytes) -> None:
        """Write one frame. Its first word is a stream's id, or the type of a control frame."""
        self._writer.write(struct.pack("!II", first_word, flags << 24 | len(payload)) + payload)
        await self._writer.drain()

    async def read_frames(self) -> None:
        """Read frames and feed the streams, until the connection ends.

        A frame's header is two words: its type or stream, then 8 bits of flags and 24 of length.
        """
        try:
            while True:
                first_word, second_word = struct.unpack("!II", await self._reader.readexactly(8))
                payload = await self._reader.readexactly(second_word & 0xFF_FFFF)
                if first_word == _CONTROL | _GOAWAY:
                    break
                await self._handle(first_word, second_word >> 24, payload)
        except (asyncio.IncompleteReadError, OSError):
            pass
        finally:
            self._streams_to_accept.put_nowait(None)  # This makes `accept` raise.
            for stream_id in list(self._streams):
                self._end_stream(stream_id)

    async def _handle(self, first_word: int, flags: int, payload: bytes) -> None:
        """Act on one frame: open or reset a stream, answer a ping, or pass on a stream's data.

        A data frame's first word is its stream's id. A control frame's is its type, and the id is
        in the payload's first 4 bytes. SYN_STREAM's compressed headers start at byte 10.
        """
        stream_id = int.from_bytes(payload[:4]) if first_word & _CONTROL_BIT else first_word
        if first_word == _CONTROL | _SYN_STREAM:
            headers = _parse_headers(self._inflate.decompress(payload[10:]))
            self._streams[stream_id] = Stream(self, stream_id, headers)
            no_headers = self._deflate.compress(bytes(4)) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
            await self.send(_CONTROL | _SYN_REPLY, flags=0, payload=payload[:4] + no_headers)
            self._streams_to_accept.put_nowait(self._streams[stream_id])
        elif first_word == _CONTROL | _PING:
            await self.send(first_word, flags=0, payload=payload)
        elif first_word == _CONTROL | _RST_STREAM:
            self._end_stream(stream_id)
        elif first_word in self._streams:
            self._streams[stream_id].incoming.feed_data(payload)
            if flags & _FIN:
                self._end_stream(stream_id)

    def _end_stream(self, stream_id: int) -> None:
        """Forget a stream, and tell its reader that no more data will come."""
        if stream := self._streams.pop(stream_id, None):
            stream.incoming.feed_eof()


@asynccontextmanager
async def upgraded(request: web.Request, protocol: str) -> AsyncIterator[SpdySession]:
    """Take a request's connection from the HTTP server, and close it after the block."""
    transport, reader = request.transport, asyncio.StreamReader()
    if transport is None:
        raise ConnectionResetError
    receiver = asyncio.StreamReaderProtocol(reader)
    transport.set_protocol(receiver)
    receiver.connection_made(transport)
    writer = asyncio.StreamWriter(transport, receiver, reader, asyncio.get_running_loop())
    writer.write(
        b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
        + f"X-Stream-Protocol-Version: {protocol}\r\n\r\n".encode()
    )
    session = SpdySession(reader, writer)
    reading = start_task(session.read_frames(), "sandbox SPDY session")
    try:
        yield session
    finally:
        reading.cancel()
        writer.close()


def _parse_headers(block: bytes) -> dict[str, str]:
    """Parse a SPDY header block: a count, then names and values by turns, each after its length."""
    texts, at = [], 4
    while at < len(block):
        end = at + 4 + int.from_bytes(block[at : at + 4])
        texts.append(block[at + 4 : end].decode())
        at = end
    return dict(zip(texts[::2], texts[1::2], strict=True))
