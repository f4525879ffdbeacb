"""Runs all the checks in workers, one for each backend, so that no process holds two frameworks."""

import traceback
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from crosscast.arrays import Floats
from crosscast.check.model import MODEL_CHECKS, Subject
from crosscast.check.networks import NetworkChecks
from crosscast.check.outcome import CheckError, require_same
from crosscast.errors import JobError, UserError
from crosscast.execute.backends import open_backend
from crosscast.execute.executor import Call, Failed, Finished, Send
from crosscast.execute.local import LocalExecutor

LIBRARIES = "crosscast crosscast_torch crosscast_tensorflow torch tensorflow keras numpy functools contextlib"

Problems = dict[str, str | None]
"""For each check that applies: why it failed, or None."""


class Findings(NamedTuple):
    problems: Problems
    losses: Floats | None = None


def run_model_checks(subjects: Mapping[str, Subject], device: str) -> dict[str, Problems]:
    """By backend."""
    calls = [Call(name, _model, each, device, each.framework, device) for name, each in subjects.items()]
    return compare_training(_gather(calls))


def compare_training(found: Mapping[str, Findings]) -> dict[str, Problems]:
    """Adds `same_training`, for a neutral network that was checked on several backends."""
    trained = [(name, each.losses) for name, each in found.items() if each.losses is not None]
    for name, losses in trained[1:]:
        first, expected = trained[0]
        problem = _problem(
            partial(require_same, losses, expected, f"its training losses differ from {first}'s")
        )
        found[first].problems["same_training"], found[name].problems["same_training"] = None, problem
    return {name: each.problems for name, each in found.items()}


def run_backend_checks(backends: Mapping[str, Any], device: str) -> dict[str, Problems]:
    found = _gather([Call(name, _backend, each, device, name, device) for name, each in backends.items()])
    return {name: each.problems for name, each in found.items()}


def _gather(calls: list[Call]) -> dict[str, Findings]:
    found = {}
    with LocalExecutor() as executor:
        for call in calls:
            executor.submit(call)
        for event in executor.events():
            if isinstance(event, Failed):
                raise event.mistake or JobError(
                    f"{event.details}The checks could not start on {event.key}: {event.cause}"
                )
            if isinstance(event, Finished):
                found[event.key] = event.result
    return {call.key: found[call.key] for call in calls}


def _model(subject: Subject, device: str, send: Send) -> Findings:
    checks = subject.open(device)
    problems = {name: _problem(getattr(checks, name)) for name in MODEL_CHECKS if name in checks.applicable}
    if isinstance(checks, NetworkChecks) and checks.neutral and not any(problems.values()):
        return Findings(problems, checks.first_losses())
    return Findings(problems)


def _backend(backend_class: Any, device: str, send: Send) -> Findings:
    from crosscast.check.backend import CHECKS

    backend = open_backend(backend_class, device, 1)
    return Findings({name: _problem(partial(check, backend)) for name, check in CHECKS.items()})


def _problem(check: Callable[[], None]) -> str | None:
    try:
        check()
    except (CheckError, UserError) as error:
        return getattr(error, "message", str(error))
    except Exception as error:
        summary = next(iter(str(error).strip().splitlines()), "")
        return f"{type(error).__name__}: {summary}{_place(error)}"
    return None


def _place(error: Exception) -> str:
    """The deepest line of the author's own code: outside the core, the backends and their libraries."""
    places = [
        f" ({frame.f_globals.get('__file__', frame.f_code.co_filename)}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in LIBRARIES.split()
    ]
    return places[-1] if places else ""
