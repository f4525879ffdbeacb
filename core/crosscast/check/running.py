"""Runs all the checks in workers, one for each backend, so that no process holds two frameworks."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

from crosscast.arrays import Floats
from crosscast.check.model import MODEL_CHECKS, Subject, run_check
from crosscast.check.networks import NetworkChecks
from crosscast.check.outcome import CheckError, InapplicableError, require_same
from crosscast.errors import JobError, UserError
from crosscast.execute.backends import open_backend
from crosscast.execute.executor import Call, Failed, Finished, Send
from crosscast.execute.local import LocalExecutor
from crosscast.train.trial.place import authors_line


class Result(NamedTuple):
    verdict: Literal["ok", "FAILED", "skipped"]
    reason: str = ""


Results = dict[str, Result]
"""By the name of each check."""


def any_failed(results: Results) -> bool:
    return any(each.verdict == "FAILED" for each in results.values())


class Findings(NamedTuple):
    results: Results
    losses: Floats | None = None


def run_model_checks(subjects: Mapping[str, Subject], device: str) -> dict[str, Results]:
    """By backend."""
    calls = [Call(name, _model, each, device, each.framework, device) for name, each in subjects.items()]
    return compare_training(_gather(calls))


def compare_training(found: Mapping[str, Findings]) -> dict[str, Results]:
    """Adds `same_training`, which compares each backend's losses with the first's."""
    trained = [(name, each.losses) for name, each in found.items() if each.losses is not None]
    compared: Results = {}
    for name, losses in trained[1:]:
        first, expected = trained[0]
        problem = f"its training losses differ from {first}'s"
        compared |= {first: Result("ok"), name: _result(partial(require_same, losses, expected, problem))}
    skipped = Result("skipped", "it needs a network that passes on two backends")
    return {
        name: each.results | {"same_training": compared.get(name, skipped)} for name, each in found.items()
    }


def run_backend_checks(backends: Mapping[str, Any], device: str) -> dict[str, Results]:
    found = _gather([Call(name, _backend, each, device, name, device) for name, each in backends.items()])
    return {name: each.results for name, each in found.items()}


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
    results = {name: _result(partial(run_check, checks, name)) for name in MODEL_CHECKS}
    if isinstance(checks, NetworkChecks) and checks.neutral and not any_failed(results):
        return Findings(results, checks.first_losses())
    return Findings(results)


def _backend(backend_class: Any, device: str, send: Send) -> Findings:
    from crosscast.check.backend import CHECKS

    backend = open_backend(backend_class, device, 1)
    return Findings({name: _result(partial(check, backend)) for name, check in CHECKS.items()})


def _result(check: Callable[[], None]) -> Result:
    try:
        check()
    except InapplicableError as reason:
        return Result("skipped", str(reason))
    except (CheckError, UserError) as error:
        return Result("FAILED", getattr(error, "message", str(error)))
    except Exception as error:
        summary, place = next(iter(str(error).strip().splitlines()), ""), authors_line(error)
        return Result("FAILED", f"{type(error).__name__}: {summary}{f' ({place})' if place else ''}")
    return Result("ok")
