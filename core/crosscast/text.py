"""Bytes to text."""

from charset_normalizer import from_bytes

# Left to choose among all encodings, detectors mistake short Western files for rare ones.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030", "big5", "cp932", "cp1251"]


def detect_encoding(content: bytes) -> str | None:
    """None if it is not text in a common encoding."""
    match = from_bytes(content, threshold=0.5, cp_isolation=ENCODINGS).best()
    return None if match is None else match.encoding
