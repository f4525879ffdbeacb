"""Finds the command to run, and turns failures into one message and an exit status."""

import gc
import logging
import sys

import typer

from crosscast.errors import JobError, UserError, suggest
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.streams import ignore_closed_pipes

HELP = "Train, score and compare forecasters. `runexp FILE.yaml` is short for `runexp run FILE.yaml`."


class _StandardError(logging.Handler):
    """Looks the stream up each time, because the progress display swaps it to keep lines above the bars."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.WARNING: "Note: ", logging.ERROR: "Error: "}.get(record.levelno, "")
        print(prefix + record.getMessage(), file=sys.stderr)


def execute(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    handler, level = _StandardError(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        _dispatch(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    except (UserError, JobError) as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return 0


def _dispatch(arguments: list[str]) -> None:
    commands = Plugins()["command"]
    first = arguments[0] if arguments else "--help"
    if first == "--version":
        from importlib.metadata import version

        print(f"crosscast {version('crosscast')}")
        return
    if first.replace("-", "").isalpha() and first[0] != "-" and first not in commands.offers:
        raise UserError(f'no command "{first}". {suggest(first, commands.offers)}')
    if first not in (*commands.offers, "--help", "-h"):
        first, arguments = "run", ["run", *arguments]
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(help=HELP)(lambda: None)
    for name in (
        [first] if first in commands.offers else sorted(commands.offers, key=lambda name: name != "run")
    ):
        try:
            app.command(name)(commands.get(name))
        except UserError as error:
            if name == first:
                raise
            if name in commands.installed():
                log.warning("%s", error)
            else:
                lacking = commands.offers[name][0].item
                needs = f"the {lacking.extra} extra" if lacking.extra else lacking.needs
                app.command(name, help=f"Needs {needs}, which is not installed.")(lambda: None)
    app(arguments or ["--help"], prog_name="runexp")


def main() -> None:
    gc.set_threshold(50_000)  # imports make most of a short command's objects, and no garbage
    ignore_closed_pipes()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = execute(sys.argv[1:])
    gc.freeze()  # spares the interpreter a last walk over them all
    sys.exit(status)
