"""Where the passwords are in a database URL. They leave the process only as the name of a variable."""

import re
from collections.abc import Callable

VARIABLE = re.compile(r"\$\{(\w+)\}")

_PASSWORD = re.compile(
    # After the user, up to the last @ before any options, since people type @ and / unescaped. A URL that was
    # taken for a path has lost a slash.
    r"(?P<user>\w\w://?[^:/]*:)(?!(?:\d+|\$\{\w+\})/[^@?]*\?\w+=)(?P<own>.*?)(?=@[^@]*?(?:\?\w+=|$))"
    r"|(?P<option>[?&;](?P<name>\w*(?:password|passwd|pwd|secret|token)\w*|pass|odbc_connect)=)"
    r"(?P<value>.*?)(?=&\w+=|$)",
    re.I | re.S,
)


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
