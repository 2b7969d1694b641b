"""The values that a README says stand for missing data."""

import re

_MISSING = r"(?:missing|null|no[ -]?data)(?:[ -](?:data|values?))?"
_CAPTION = re.compile(
    rf"[*_]{{0,2}}(?:codes? (?:used )?for {_MISSING}|missing[ -](?:data|(?:attribute )?values?)"
    rf"|{_MISSING}(?= (?:code|ind|sym)))"
    r"(?: (?:codes?|indicators?|symbols?)(?:\(s\))?(?: used)?)?[*_ ]{0,3}(?:[:=][*_]{0,2}(.*)|)",
    re.IGNORECASE,
)
_CODED_AS = re.compile(
    r"\bmissing(?: data| values?)?(?: codes?)?(?:\s?[:=]|(?: are| is| were| was)?"
    r" (?:(?:en)?coded|marked|denoted|indicated|represented|recorded|shown|given) (?:as|by|with)"
    r"| are| is) ?(?:an? |the value )?(.{1,80})",
    re.IGNORECASE,
)
_MEANS_MISSING = re.compile(
    r"(?<![^\s(,;])([^\s(,;]{1,20}) ?(?:=|means|indicates|denotes|represents|for) ?(?:a )?missing\b",
    re.IGNORECASE,
)
_BETWEEN_CODES = re.compile(r";|,(?!\d)|\s(?:or|and)\s")
_CODE = re.compile(
    r"(?:[\"'`\u201c\u2018]([^\"'`\u201d\u2019]{0,40})[\"'`\u201d\u2019]|([^\s=:(]{1,20}))"
    r"(?:\.?$|\.\s|\s?[=:(\t]|\s(?:[-\u2013\u2014\s]|(?:indicate|mean|denote|represent)s?\b|(?:for|is|if|when)\b))"
)
_USUAL_CODE = re.compile(r"-\d+(?:\.\d+)?|9{2,}(?:\.[09]+)?|#?n/?a|n\.[ad]\.?|nan|nd|null|[.?*-]{1,3}", re.IGNORECASE)
_NO_CODE = {"none", "no", "yes", "blank", "blanks", "empty", "note"}


def caption_codes(text: str) -> list[str] | None:
    """The codes on a line like `Missing data codes: NA`; None for any other line."""
    caption = _CAPTION.fullmatch(text)
    if not caption:
        return None
    listed = caption[1] or ""
    # `Missing values: 177` is a count.
    return listed_codes(listed, announced="code" in text[:40].lower()) + mentioned_codes(listed)


def listed_codes(text: str, announced: bool = True) -> list[str]:
    """The codes in `NA, -999 = not measured`. Unless announced, only quoted and usual ones count."""
    codes = []
    for part in _BETWEEN_CODES.split(text[:500]):
        if not (found := _CODE.match(part.strip().replace("**", ""))):
            continue
        bare = found[2] or ""
        if not _USUAL_CODE.fullmatch(bare):
            bare = bare.removesuffix(".")
        is_code = _USUAL_CODE.fullmatch(bare) or (announced and _is_plain_code(bare, text))
        if code := found[1] or (bare if is_code else ""):
            codes.append(code)
    return codes


def mentioned_codes(text: str) -> list[str]:
    """The codes in a sentence: `missing values are coded as -999`, `-999 = missing`."""
    mentions = _CODED_AS.findall(text) + _MEANS_MISSING.findall(text) if "missing" in text.lower() else []
    return [code for mention in mentions for code in listed_codes(mention.rstrip(").") or ".", False)]


def _is_plain_code(word: str, text: str) -> bool:
    return word.lower() not in _NO_CODE and (word.isupper() or word.isdigit() or word == text.strip())
