"""A delivered file as lines of UTF-8."""

import codecs
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ingest_assets.errors import Refused
from ingest_assets.formats import limits
from ingest_assets.formats.delivered import Delivered

LEGACY_ENCODING = "cp1252"
ENCODINGS = ["utf_8", "utf_16", LEGACY_ENCODING]  # in order of preference
ASSUMED = f"it is not UTF-8, and was read as Windows-1252; set `encoding` to {LEGACY_ENCODING!r} or its real code page"
SPREADSHEET_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
NOT_TEXT = "it is binary, or text in an unusual encoding; save it as UTF-8, or set `encoding`"
TOO_LONG = f"a row is longer than {limits.ROW_BYTES // limits.MEGABYTE} MB; export it again as CSV"


@dataclass
class Text:
    file: Delivered
    # Unless it is set, it is settled by the first line that is not ASCII.
    encoding: str | None
    warnings: list[str] = field(default_factory=list)

    @property
    def is_utf8(self) -> bool:
        """So far as it has been read."""
        return codecs.lookup(self.encoding or "utf_8").name in ("utf-8", "utf-8-sig", "ascii")

    def blocks(self) -> Iterator[bytes]:
        """The text as UTF-8, in blocks of whole lines."""
        rest = b""
        for block in self._recoded():
            if b"\0" in block:
                raise Refused(NOT_TEXT)
            # A final CR waits, since its LF may open the next block.
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
            if end:
                yield rest + memoryview(block)[:end]
                rest = b""
            rest += block[end:]
            if len(rest) > limits.ROW_BYTES:
                raise Refused(TOO_LONG)
        if rest:
            yield rest

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from map(bytes.decode, block.splitlines(keepends=True))

    def copy_to(self, copy: Path) -> "Text":
        with copy.open("wb") as stream:
            stream.writelines(self.blocks())
        return Text(Delivered(copy), "utf_8")

    def _recoded(self) -> Iterator[bytes]:
        decoder = None
        for index, block in enumerate(self.file.blocks()):
            if index == 0 and block.startswith(SPREADSHEET_MAGIC):
                raise Refused("it is an Excel workbook or an archive, not text; save it as CSV")
            if self.encoding is None and block.isascii():
                yield block
                continue
            if self.encoding is None:
                self.encoding = _encoding_of(next(line for line in block.splitlines() if not line.isascii()))
                self.warnings += [ASSUMED] if self.encoding == LEGACY_ENCODING else []
            decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
            try:
                yield decoder.decode(block).encode()
            except UnicodeError:
                raise Refused(
                    f"it is binary, or not all {self.encoding}; save it as UTF-8, or set `encoding`"
                ) from None
        if decoder and decoder.getstate()[0]:
            yield "\N{REPLACEMENT CHARACTER}".encode()  # the file is cut off inside a character


def read_readme(file: Delivered) -> str:
    """A README's text, with plain line ends."""
    with file.open() as stream:
        if len(stream.read(limits.README_BYTES + 1)) > limits.README_BYTES:
            raise Refused(f"the README is over {limits.README_BYTES // limits.MEGABYTE} MB; shorten it")
    try:
        lines = list(Text(file, None).lines())
    except Refused:
        raise Refused("the README is not text; save it as UTF-8") from None
    return "".join(lines).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(line: bytes) -> str:
    from charset_normalizer import from_bytes

    # Padded, since UTF-16 has an even number of bytes.
    found = from_bytes(line + b" " * (len(line) % 2), cp_isolation=ENCODINGS, threshold=math.inf)
    return next((name for name in ENCODINGS for match in found if name in match.could_be_from_charset), ENCODINGS[0])
