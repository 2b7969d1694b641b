"""Titles and descriptions as plain text."""

import re

from markdown_it import MarkdownIt

_INLINE = MarkdownIt("commonmark", {"maxNesting": 4})
_MARKUP = re.compile(r"[`\[<&\\*]|\b_")
_REFERENCE_LINK = re.compile(r"\[([^\[\]]{1,200})\]\[[^\[\]]{0,200}\]")
_HTML = re.compile(r"<!--|</?(?:a|b|i|p|br|em|strong|code|span|div|sub|sup|img|h\d)\b", re.IGNORECASE)
# Inline Markdown is slow to read. A README with more marks than this keeps them in its descriptions.
_MAX_MARKS = 50_000


class Prose:
    def __init__(self, readme: str, markdown: bool) -> None:
        self.markdown = markdown
        self._affordable = sum(map(readme.count, "`[]<&\\*_")) <= _MAX_MARKS

    def plain(self, text: str) -> str:
        """One line, without Markdown's marks."""
        if self._affordable and _MARKUP.search(text) and (self.markdown or re.search(r"\*\*|`|\]\(", text)):
            # An asterisk inside a word multiplies.
            source = re.sub(r"(?<=[^\W_])\*(?=[^\W_])", r"\\*", _REFERENCE_LINK.sub(r"\1", text))
            text = "".join(
                " " if token.type == "html_inline" and _HTML.match(token.content) else token.content
                for token in _INLINE.parseInline(source)[0].children or []
                if token.type != "image"
            )
        return " ".join(text.split())
