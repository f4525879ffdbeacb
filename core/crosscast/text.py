"""Bytes to text."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from chardetng_py import detect

# By these names the web means Windows' larger code pages, and Python the narrow standards or nothing.
_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "windows-874": "cp874"}


def detect_encoding(content: bytes) -> str | None:
    """None if it is not text."""
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "utf-16"
    # The Western hint settles files whose only clue is a sign such as £ or µ.
    name = detect(content, allow_utf8=True, tld=b"uk")
    return None if b"\0" in content else _CODECS.get(name, name)
