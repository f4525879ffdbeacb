"""The columns of a file that are worth loading."""

from crosscast.experiment.schema import DataSettings
from crosscast.read.headings import fold, match_name
from crosscast.read.sniff.kinship import FILE, naming_columns
from crosscast.read.sniff.roles import needed_columns
from crosscast.read.table import Table


def wanted_columns(head: Table, settings: DataSettings) -> list[str]:
    naming = () if "series" in settings.model_fields_set else naming_columns(head, settings)
    own = [name for name in settings.series if fold(name) != FILE or match_name(name, head.columns)]
    needed = set(needed_columns(head, settings.model_copy(update={"series": own})))
    return [name for at, name in enumerate(head.columns) if at in needed or name in naming]
