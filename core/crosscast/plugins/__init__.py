"""How models, backends and the rest are found. Nothing here imports NumPy or a framework."""

from crosscast.notes import Notes, log
from crosscast.plugins.hooks import Lazy, Setting, hookimpl
from crosscast.plugins.registry import Catalog, Plugins, load

__all__ = ["Catalog", "Lazy", "Notes", "Plugins", "Setting", "hookimpl", "load", "log"]
