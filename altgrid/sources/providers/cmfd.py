"""CMFD, the China Meteorological Forcing Dataset. Versions differ in their data and their units."""

import re

from altgrid.config.inputs import Source
from altgrid.sources.field import Field

NAME = "cmfd"
_VERSION = re.compile(r"cmfd_v(\d\d)(\d\d)")


def recognises(field: Field) -> bool:
    return _VERSION.search(field.name.lower()) is not None


def amend(field: Field, source: Source) -> None:
    if version := _VERSION.search(field.name.lower()):
        field.version = f"{int(version[1])}.{int(version[2])}"
