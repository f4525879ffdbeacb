"""`runexp check MODEL`"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from crosscast.cli.options import PluginFiles
from crosscast.errors import UserError

if TYPE_CHECKING:
    from crosscast.check.running import Results


def check(
    model: Annotated[
        str | None, Argument(help="A model's name. Without one, --backend itself is checked.")
    ] = None,
    backend: Annotated[list[str] | None, Option(help="Repeatable. Default: all that are installed.")] = None,
    device: Annotated[str, Option(help="cpu, cuda or cuda:N.")] = "cpu",
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="OPTION=VALUE", help="One of the model's options.")
    ] = None,
    plugin: PluginFiles = None,
) -> None:
    """Run the conformance checks on a model or a backend."""
    from crosscast.check.model import subjects
    from crosscast.check.running import any_failed, run_backend_checks, run_model_checks
    from crosscast.plugins.local import load_plugins

    plugins = load_plugins(plugin or ())
    if model:
        found = subjects(model, _options(assignments or []), plugins, backend or ())
        if "none" in found and device not in ("cpu", "auto"):
            raise UserError(f'"{model}" uses no backend, and runs on the CPU. Leave out --device.')
        results = run_model_checks(found, device)
    elif assignments or not backend:
        raise UserError(
            "name a model, as in `runexp check lstm`, or a backend: `runexp check --backend torch`."
        )
    else:
        results = run_backend_checks({name: plugins["backend"].offer(name).item for name in backend}, device)
    _show(results)
    if any(map(any_failed, results.values())):
        raise Exit(1)


def _options(assignments: list[str]) -> dict[str, Any]:
    from crosscast.experiment.loading import ExperimentSource

    source = ExperimentSource({"options": {}})
    for assignment in assignments:
        if "=" not in assignment[1:]:
            raise UserError(f'--set takes OPTION=VALUE, such as hidden=32; found "{assignment}".')
        source.assign(f"options.{assignment}")
    return source.settings["options"]


def _show(results: dict[str, Results]) -> None:
    """A row for each check, which ends with the reason if it was skipped; then each failure."""
    checks = next(iter(results.values()))
    width = max(map(len, checks)) + 2
    failures: dict[str, str] = {}
    print("check".ljust(width) + "".join(f"{backend:12}" for backend in results).rstrip())
    for name in checks:
        row = {backend: each[name] for backend, each in results.items()}
        why = next((each.reason for each in row.values() if each.verdict == "skipped"), "")
        print((name.ljust(width) + "".join(f"{each.verdict:12}" for each in row.values()) + why).rstrip())
        for backend, (verdict, reason) in row.items():
            if verdict == "FAILED":
                failures.setdefault(reason, f"{name} on {backend}")  # one fault often fails several checks
    for problem, where in failures.items():
        print(f"\n{where}: {problem}")
