"""From a path or standard input to bytes, and from bytes to UTF-8."""

import codecs
import gzip
import io
import sys
import zlib
from typing import IO

import chardet

from kinrec.errors import InvalidInput
from kinrec.files.limits import check_size

_BLOCK_BYTES = 16 << 20
# A file of ids has too few accents to tell one 8-bit code page from another: offered more of
# them, detectors read the Latin-1 in MovieLens and Book-Crossing as Thai or Cyrillic.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_DETECTED = (*_UNICODE, "ascii", "cp1252", "cp932", "cp949", "gb18030")


def read_bytes(source: str) -> bytes:
    """The whole content, unpacked if it is gzip. It is read once, so pipes work."""
    try:
        if source == "-":
            content = _read_all(sys.stdin.buffer)
        else:
            with open(source, "rb") as stream:
                content = _read_all(stream)
    except OSError as error:
        raise InvalidInput(error.strerror or str(error)) from None
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as unpacked:
            return _read_all(unpacked)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"the gzip data is truncated or damaged ({error})") from None


def _read_all(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    content = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        check_size(content.tell() + len(block))
        content.write(block)
    return content.getvalue()


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 with plain line feeds, and the name of the encoding that it had."""
    if encoding is None:
        encoding = chardet.detect(
            content,
            max_bytes=max(len(content), 1),  # the only accent may be on the last line
            include_encodings=_DETECTED,
            no_match_encoding=None,
            empty_input_encoding="utf-8",
        )["encoding"]
    if encoding is None:
        raise InvalidInput(
            "it is not Parquet, a workbook, or text in a usual encoding; "
            "if it is text, name its encoding with --encoding"
        )
    try:
        text = content.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise InvalidInput(f"--encoding {encoding} is not a known text encoding") from None
    except UnicodeError as error:
        raise InvalidInput(
            f"it is not {encoding} text ({error}); name its encoding with --encoding"
        ) from None
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text, codecs.lookup(encoding).name
