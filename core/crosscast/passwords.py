"""Where the passwords are in a database URL. They leave the process only as the name of a variable."""

import re
from collections.abc import Callable

VARIABLE = re.compile(r"\$\{(\w+)\}")

_PASSWORD = re.compile(
    # After the user, up to the last @ before any options, since people type @ and / unescaped. A URL that was
    # taken for a path has lost a slash.
    r"(?P<user>\w[\w}]://?[^:/]*:)(?!(?:\d+|\$\{\w+\})/[^@?]*\?\w+=)(?P<own>.*?)(?=@[^@]*?(?:\?\w+=|$))"
    r"|(?P<option>[?&;\s](?P<name>\w*(?:password|passwd|pwd|secret|token)\w*|pass|odbc_connect)=)"
    r"(?P<value>.*?)(?=&\w+=|$)",
    re.I | re.S,
)
_URL = re.compile(r"[\w+]+://([^:/]*(:0?)?@)?(\[.*\]|[^:/?@]*)(:\d*)?([/?].*)?", re.S)
NOT_A_URL = "this is not a URL such as postgresql://ana:${PASSWORD}@host:5432/shop or sqlite:///shop.db"


def checked_url(text: str) -> str:
    """In any other form a password cannot be told from the rest, and so could not be hidden."""
    # A variable at the start may hold the scheme and the host; elsewhere 0 can stand for any part.
    shape = re.sub(rf"^{VARIABLE.pattern}(?![\w+]*://)", "scheme://", hide_passwords(text.strip()))
    if not _URL.fullmatch(VARIABLE.sub("0", shape)):
        raise ValueError(NOT_A_URL)
    return text


def change_passwords(text: str, change: Callable[[str, str], str]) -> str:
    """Each password in the text becomes `change(password, the name of its option)`."""

    def changed(match: re.Match[str]) -> str:
        if match["user"]:
            return match["user"] + change(match["own"], "password")
        return match["option"] + change(match["value"], match["name"])

    return _PASSWORD.sub(changed, text)


def hide_passwords(text: str) -> str:
    """With ${DB_PASSWORD} in their place, so that a saved experiment runs again once that is set."""
    return change_passwords(
        text,
        lambda value, name: value if not value or VARIABLE.fullmatch(value) else f"${{DB_{name.upper()}}}",
    )
