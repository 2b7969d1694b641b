"""The limits on input, set well above real use so that refusal takes little memory and time."""

MEGABYTE = 1 << 20

ROW_BYTES = 16 * MEGABYTE
COLUMNS = 10_000
README_BYTES = 2 * MEGABYTE
HEAD_LINES = 1000
FOOTER_ROWS = 20
# An archive is refused only when it is past both.
UNPACKED_BYTES = 256 * MEGABYTE
EXPANSION = 250
