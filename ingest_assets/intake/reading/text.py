"""A delivered file as lines of UTF-8."""

import codecs
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ingest_assets.errors import Refused
from ingest_assets.intake.reading import limits
from ingest_assets.intake.reading.delivered import is_gzip, open_delivered, unpacked_blocks

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
SPREADSHEET_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
NOT_TEXT = "it is binary, or text in an unusual encoding; save it as UTF-8, or set `encoding`"
TOO_LONG = f"a row is longer than {limits.ROW_BYTES // limits.MEGABYTE} MB; export it again as CSV"


@dataclass
class Text:
    source: Path
    member: str | None
    # Unless it is set, it is settled by the first line that is not ASCII.
    encoding: str | None

    @property
    def is_packed(self) -> bool:
        return self.member is not None or is_gzip(self.source, None)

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
        return Text(copy, None, "utf_8")

    def _recoded(self) -> Iterator[bytes]:
        decoder = None
        blocks = unpacked_blocks(self.source, self.member)
        for index, block in enumerate(blocks):
            if index == 0 and block.startswith(SPREADSHEET_MAGIC):
                raise Refused("it is an Excel workbook or an archive, not text; save it as CSV")
            if self.encoding is None and block.isascii():
                yield block
                continue
            if self.encoding is None:
                block += next(blocks, b"")  # so that the line that settles it is whole
                self.encoding = _encoding_of(block)
            decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
            try:
                yield decoder.decode(block).encode()
            except UnicodeError:
                raise Refused(f"it is not all {self.encoding}; save it as UTF-8, or set `encoding`") from None
        if decoder and decoder.getstate()[0]:
            yield "\N{REPLACEMENT CHARACTER}".encode()  # the file is cut off inside a character


def read_readme(source: Path, member: str | None) -> str:
    with open_delivered(source, member) as stream:
        if len(stream.read(limits.README_BYTES + 1)) > limits.README_BYTES:
            raise Refused(f"the README is over {limits.README_BYTES // limits.MEGABYTE} MB; shorten it")
    try:
        lines = list(Text(source, member, None).lines())
    except Refused:
        raise Refused("the README is not text; save it as UTF-8") from None
    return "".join(lines).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(block: bytes) -> str:
    from charset_normalizer import from_bytes

    # One line is the sample, so that UTF-8 with a bad byte further down is refused and not garbled.
    line = next(line for line in block.splitlines() if not line.isascii())
    is_utf16 = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    sample = block[:2] if is_utf16 else line
    matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    possible = [name for name in ENCODINGS for match in matches if name in match.could_be_from_charset]
    if not possible:
        raise Refused(NOT_TEXT)
    return possible[0]
