"""Finds the checks that suit a model, whatever its kind."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from crosscast.abilities import Abilities, is_neutral, native_backend
from crosscast.check.forecasters import ForecasterChecks, simulated_examples
from crosscast.check.networks import NetworkChecks
from crosscast.check.outcome import InapplicableError, skip_unless
from crosscast.errors import UserError, install_hint, suggest
from crosscast.execute.backends import open_backend
from crosscast.execute.resources import training_backends
from crosscast.plugins import Plugins
from crosscast.plugins.local import load_plugins, model_name
from crosscast.plugins.options import checked_options
from crosscast.plugins.registry import load
from crosscast.train.backend import Backend

MODEL_CHECKS = {
    "shapes": "The forecast is finite and has the right shape, at odd sizes too.",
    "gradients": "Training changes every parameter.",
    "learns": "It learns a tiny batch.",
    "independent_rows": "A forecast does not depend on the others made with it.",
    "no_lookahead": "Nothing after the origin matters.",
    "covariates": "It reads the covariates that it declares.",
    "save_and_load": "A saved copy gives the same forecast.",
    "agreement": "The backend agrees with the float64 NumPy reference.",
    "independent_times": "A joint forecast does not depend on the other times in its batch.",
    "other_series": "One series' history changes another's forecast.",
    "absent_series": "A series with nothing observed does not change the others' forecasts.",
    "links": "It reads the links, if it declares them.",
}

Checks = NetworkChecks | ForecasterChecks


@dataclass(frozen=True)
class Subject:
    """A model on one backend, as plain data: no framework is imported until `open`."""

    checks: Callable[[Any], Checks]
    backend_class: Any = None
    framework: str | None = None

    def open(self, device: str = "cpu") -> Checks:
        return self.checks(open_backend(self.backend_class, device, 1) if self.backend_class else None)


def subjects(
    name: str, options: Mapping[str, Any], plugins: Plugins, backends: Sequence[str] = ()
) -> dict[str, Subject]:
    """By backend: those given, or all installed that it runs on; "none" for a model that needs none."""
    item = plugins["model"].get(name)
    classes = {each: plugins["backend"].offer(each).item for each in backends or training_backends(plugins)}
    checks: dict[str, Callable[[Any], Checks]]
    if is_neutral(item) and not Abilities.of(item).neural:
        examples = simulated_examples(name, item, options, plugins)
        recipe = examples[0].job.recipe
        if not recipe.needs_backend:
            return {"none": Subject(partial(ForecasterChecks, examples), framework=recipe.framework)}
        checks = dict.fromkeys(classes, partial(ForecasterChecks, examples))
    else:
        versions = _versions(name, item, plugins)
        checks = {each: partial(_network, versions[each], options) for each in classes if each in versions}
        if classes and not checks:
            raise UserError(f'"{name}" runs on {" and ".join(versions)}, not on {" or ".join(classes)}.')
    if not checks:
        raise UserError(
            f'"{name}" needs PyTorch or TensorFlow, and neither is installed. {install_hint("torch")}'
        )
    return {each: Subject(checks[each], classes[each], each) for each in checks}


def check_model(
    model: str | type,
    check: str,
    *,
    backend: str | None = None,
    options: Mapping[str, Any] | None = None,
    skip: Callable[[str], object] | None = None,
) -> bool:
    """Run one check in this process, on the first installed backend unless one is named.

    Raises `CheckError` if the model fails it. If it does not apply, the reason is passed to `skip`, such as
    `pytest.skip`, and the result is False.
    """
    if check not in MODEL_CHECKS:
        raise UserError(f'no check "{check}". {suggest(check, MODEL_CHECKS)}')
    checks = _opened(model, backend, json.dumps(options or {}))
    try:
        run_check(checks, check)
    except InapplicableError as reason:
        if skip:
            skip(str(reason))
        return False
    return True


def run_check(checks: Checks, name: str) -> None:
    skip_unless(hasattr(checks, name), "it is not a network")
    getattr(checks, name)()


@lru_cache(maxsize=32)  # so that a model's checks share one training
def _opened(model: str | type, backend: str | None, options: str) -> Checks:
    name, local = (model, []) if isinstance(model, str) else (model_name(model), [model])
    found = subjects(name, json.loads(options), load_plugins(local), [backend] if backend else [])
    return found[min(found, key=lambda each: each != "torch")].open()


def _versions(name: str, item: Any, plugins: Plugins) -> Mapping[str, Any]:
    """The class, or a reference to it, for each backend that can train it."""
    backends = [each for each in plugins["backend"].offers if each != "numpy"]
    if isinstance(item, Mapping):
        return item
    if is_neutral(item):
        return dict.fromkeys(backends, item)
    if isinstance(item, type) and (backend := native_backend(item, backends)):
        return {backend: item}
    raise UserError(f'"{name}" is not a Network, a SeriesModel, a torch module or a Keras model.')


def _network(item: Any, options: Mapping[str, Any], backend: Backend) -> NetworkChecks:
    model = load(item)
    return NetworkChecks(model, checked_options(model, options, ""), backend)
