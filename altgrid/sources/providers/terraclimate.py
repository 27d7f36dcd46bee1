"""TerraClimate. Version 1.1 replaced 1.0 under the same file names, with other trends."""

from altgrid.config.inputs import Source
from altgrid.sources.field import Field

NAME = "terraclimate"


def recognises(field: Field) -> bool:
    return "terraclimate" in f"{field.name} {field.attributes.get('title')}".lower()


def amend(field: Field, source: Source) -> None:
    stated = str(field.attributes.get("version", "")).lower().removeprefix("v").strip()
    # Only 1.1 states a version, but a copy that lost its attributes could be either.
    is_original = "station_influence" in field.attributes.get("variables", ()) or any(
        key in field.attributes for key in ("title", "summary", "method", "creator_name")
    )
    field.version = stated or ("1.0" if is_original else "unknown")
    if field.dates is not None:
        field.cadence = field.cadence or "monthly"
