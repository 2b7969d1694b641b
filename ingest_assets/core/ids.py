"""Text ids and their keys. A key is the first 63 bits of the text's MD5, so that every id is a BIGINT."""

import hashlib
import re

# What is trimmed from a cell.
SPACES = " \t\n\v\f\r\x85\xa0\u2028\u2029\u202f\u205f\u2060\u3000\ufeff\u200e\u200f" + "".join(
    map(chr, range(0x2000, 0x200C))
)
# As pandas writes a whole number in a column that has gaps.
_WHOLE_FLOAT = r"(\d+)\.0"


def id_key(text: str) -> int:
    return int.from_bytes(hashlib.md5(text.encode(), usedforsecurity=False).digest()[:8], "little") >> 1


def id_key_sql(text: str) -> str:
    # Equal to md5_number_upper(text) >> 1, which takes five times as long.
    return f"((md5_number({text}) & {2**64 - 1}::uhugeint) >> 1)::bigint"


def source_id_sql(trimmed: str) -> str:
    """The id that a trimmed cell stands for."""
    is_float = f"ends_with({trimmed}, '.0') and regexp_full_match({trimmed}, '{_WHOLE_FLOAT}')"
    return f"case when {is_float} then ({trimmed})[:-3] else {trimmed} end"


def source_id(written: object, kind: str) -> str | None:
    """An id that someone gives, spelled as it is stored, or None if it can be no id of that kind."""
    if type(written) is int and -(2**63) <= written < 2**63:
        return str(written)
    text = str(written).strip(SPACES)
    text = whole[1] if (whole := re.fullmatch(_WHOLE_FLOAT, text, re.ASCII)) else text
    if written is None or isinstance(written, bool) or (isinstance(written, float) and not abs(written) < 2**53):
        return None
    if kind == "text":
        return text or None
    return str(int(text)) if re.fullmatch(r"[-+]?[0-9]{1,30}", text) and -(2**63) <= int(text) < 2**63 else None


def stored_id(written: object, kind: str) -> int | None:
    """What the outputs hold for an id that someone gives."""
    text = source_id(written, kind)
    return None if text is None else id_key(text) if kind == "text" else int(text)
