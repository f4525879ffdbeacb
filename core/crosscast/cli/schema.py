"""`runexp schema`"""

import json

from crosscast.cli.options import PluginFiles


def schema(plugin: PluginFiles = None) -> None:
    """Print the experiment file's JSON Schema, with the installed plugins' options, for an editor."""
    from crosscast.cli.json_schema import experiment_schema
    from crosscast.plugins.local import load_plugins

    print(json.dumps(experiment_schema(load_plugins(plugin or ())), indent=2))
