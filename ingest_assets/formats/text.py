"""A delivered file as lines of UTF-8."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ingest_assets.errors import Refused
from ingest_assets.formats import limits
from ingest_assets.formats.delivered import Delivered

SPREADSHEET_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
NOT_TEXT = "it is binary, or text in an unusual encoding; save it as UTF-8, or set `encoding`"
TOO_LONG = f"a row is longer than {limits.ROW_BYTES // limits.MEGABYTE} MB; export it again as CSV"
USUAL_CODE_PAGE = "cp1252"


def encoding_of(start: bytes, setting: str | None) -> str:
    """Code pages can't be told from their bytes, so only a byte order mark counts."""
    return setting or ("utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")


class Undecodable(Refused):
    """The text is not in the encoding that it must have."""


@dataclass
class Text:
    file: Delivered
    encoding: str | None  # unless it is set, the first bytes settle it

    @property
    def is_utf8(self) -> bool:
        """Once its start has been read."""
        return codecs.lookup(self.encoding or "utf-8").name in ("utf-8", "utf-8-sig", "ascii")

    def blocks(self) -> Iterator[bytes]:
        """The text as UTF-8, in blocks of whole lines."""
        rest = b""
        for block in self.recoded():
            if b"\0" in block:
                raise Refused(NOT_TEXT)
            # A final CR waits, since its LF may open the next block.
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
            if len(rest) + len(block) > limits.ROW_BYTES and len(rest + block.splitlines()[0]) > limits.ROW_BYTES:
                raise Refused(TOO_LONG)
            if end:
                yield rest + memoryview(block)[:end]
                rest = b""
            rest += block[end:]
        if rest:
            yield rest

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from map(bytes.decode, block.splitlines(keepends=True))

    def copy_to(self, copy: Path) -> "Text":
        with copy.open("wb") as stream:
            stream.writelines(self.blocks())
        return Text(Delivered(copy), "utf-8")

    def recoded(self) -> Iterator[bytes]:
        """The text as UTF-8, in blocks that may end anywhere."""
        decoder = None
        for index, block in enumerate(self.file.blocks()):
            if not decoder:
                if block.startswith(SPREADSHEET_MAGIC):
                    raise Refused("it is an Excel workbook or an archive, not text; end its name in .xlsx or .zip")
                self.encoding = encoding_of(block, self.encoding)
                decoder = codecs.getincrementaldecoder(self.encoding)()
            try:
                is_as_wanted = self.is_utf8 and block.isascii() and not decoder.getstate()[0]
                yield block if is_as_wanted else decoder.decode(block).encode()
            except UnicodeError as error:
                if b"\0" in block and self.is_utf8:
                    raise Refused(NOT_TEXT) from None
                raise self._undecodable(index, getattr(error, "start", 0)) from None
        if decoder and decoder.getstate()[0]:
            yield "\N{REPLACEMENT CHARACTER}".encode()  # the file is cut off inside a character

    def _undecodable(self, index: int, offset: int) -> Undecodable:
        """Lines are counted only now, which spares a sound file the work."""
        blocks = enumerate(islice(self.file.blocks(), index + 1))
        before = (block[:offset] if number == index else block for number, block in blocks)
        line = 1 + sum(block.count(b"\n") or block.count(b"\r") for block in before)
        return Undecodable(
            f"line {line} is not {'UTF-8' if self.is_utf8 else self.encoding}; save the file as UTF-8, or set "
            f'`encoding` in its [datasets.NAME] section, as in `encoding = "{USUAL_CODE_PAGE}"` for Western '
            'European Windows, "cp1250" for Central European, or "cp1251" for Cyrillic',
            line=line,
        )


def read_readme(file: Delivered) -> bytes:
    with file.open() as stream:
        content = stream.read(limits.README_BYTES + 1)
    if len(content) > limits.README_BYTES:
        raise Refused(f"the README is over {limits.README_BYTES // limits.MEGABYTE} MB; shorten it")
    return content


def readme_text(content: bytes, encoding: str | None = None) -> str:
    """With plain line ends. A byte that doesn't decode is replaced, since it must not keep the table out."""
    text = content.decode(encoding_of(content, encoding), "replace").replace("\0", "")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
