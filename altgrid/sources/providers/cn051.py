"""CN05.1, whose files came from GrADS and keep their units at the end of the long name."""

from altgrid.config.inputs import Source
from altgrid.errors import AltgridError
from altgrid.sources.field import Field

NAME = "cn05.1"


def recognises(field: Field) -> bool:
    return str(field.attributes.get("long_name")).lower().startswith(NAME)


def amend(field: Field, source: Source) -> None:
    if field.units:
        return
    # CDO keeps the name "mm/day" when it sums days into months or years.
    history = str(field.attributes.get("history"))
    if "monsum" in history or "yearsum" in history:
        raise AltgridError(
            f"Input {source.name}: {field.file} states no units, and its history shows that days "
            'were summed. State the units in the run file, as in units = "mm/month".'
        )
    field.units = str(field.attributes["long_name"]).rpartition(",")[2].strip()
