"""Finds the installed plugins and looks up what they provide."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

import pluggy

from crosscast.errors import UserError, install_hint, suggest
from crosscast.notes import Notes, log
from crosscast.plugins.hooks import Hooks, Lazy


@dataclass(frozen=True)
class Offer:
    provider: str
    item: Any

    @property
    def installed(self) -> bool:
        return not isinstance(self.item, Lazy) or self.item.installed


@dataclass(frozen=True)
class Catalog:
    """Everything of one kind, such as the models, by name."""

    kind: str
    offers: Mapping[str, list[Offer]]

    def installed(self) -> list[str]:
        return [name for name, offers in self.offers.items() if offers[0].installed]

    def offer(self, name: str, key: str | None = None) -> Offer:
        """Check a name without importing anything. `key` is the experiment key that asked for it."""
        if name not in self.offers:
            raise UserError(f'no {self.kind} "{name}". {suggest(name, self.offers)}', key)
        offer, *rivals = self.offers[name]
        if rivals:
            providers = " and ".join(each.provider for each in self.offers[name])
            raise UserError(
                f'the {self.kind} "{name}" is provided by {providers}. Remove or rename one.', key
            )
        if not offer.installed:
            needs, extra = offer.item.needs, offer.item.extra
            hint = install_hint(extra) if extra else ""
            raise UserError(f'the {self.kind} "{name}" needs {needs}, which is not installed. {hint}', key)
        return offer

    def get(self, name: str, key: str | None = None) -> Any:
        offer = self.offer(name, key)
        try:
            return load(offer.item)
        except Exception as error:
            problem = f'{offer.provider} could not load its {self.kind} "{name}": {error!r}'
            raise UserError(problem, key) from error


def plural_of(kind: str) -> str:
    return kind + ("es" if kind.endswith("s") else "s")


def load(item: Any) -> Any:
    return resolve_name(item.target) if isinstance(item, Lazy) else item


@cache
def _installed() -> dict[str, object]:
    """Each working plugin by its provider. Loaded once, so that a broken one is mentioned once."""
    found = {}
    for point in entry_points(group="crosscast"):
        provider = f"{point.dist.name if point.dist else 'unknown'} ({point.module})"
        try:
            plugin = point.load()
            _manager().register(plugin)  # checks its hooks' arguments
            found[provider] = plugin
        except Exception as error:
            log.warning("The plugin %s is broken and was skipped: %r", provider, error)
    return found


def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("crosscast")
    manager.add_hookspecs(Hooks)
    return manager


class Plugins:
    """The installed plugins, and any that are added."""

    def __init__(self) -> None:
        self._manager = _manager()
        self._catalogs: dict[str, Catalog] = {}
        self._failures = Notes()  # a hook that fails for every job is mentioned once
        for provider, plugin in _installed().items():
            self.add(plugin, provider)

    def add(self, plugin: object, provider: str | None = None) -> None:
        if self._manager.is_registered(plugin):
            return
        try:
            self._manager.register(plugin, provider)
        except (pluggy.PluginValidationError, ValueError) as error:
            raise UserError(f"{provider}: {' '.join(str(error).split())}") from None
        self._catalogs.clear()

    def __getitem__(self, kind: str) -> Catalog:
        """The catalog of a kind, which is the name of a hook in the singular: model, backend, metric ..."""
        if kind not in self._catalogs:
            offers: dict[str, list[Offer]] = {}
            for provider, provided in self._call(f"crosscast_{plural_of(kind)}"):
                for name, item in provided.items():
                    offers.setdefault(name, []).append(Offer(provider, item))
            self._catalogs[kind] = Catalog(kind, offers)
        return self._catalogs[kind]

    def notify(self, event: str, **arguments: Any) -> None:
        """Fire a run event, such as "run_finished"."""
        self._call(f"crosscast_{event}", **arguments)

    def _call(self, hook: str, **arguments: Any) -> list[tuple[str, dict[str, Any]]]:
        # One at a time, because pluggy's own call stops at the first plugin that raises.
        results = []
        for each in getattr(self._manager.hook, hook).get_hookimpls():
            try:
                result = each.function(*(arguments[name] for name in each.argnames))
                results.append((each.plugin_name, dict(result or {})))
            except Exception as error:
                self._failures.add(
                    f"The plugin {each.plugin_name} failed in {hook} and was skipped: {error!r}"
                )
        return results
