"""How a run file describes a table."""

from altgrid.config.base import FilePath, Section


class Table(Section):
    """Where a table is, and what its file does not say about it."""

    path: FilePath
    units: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None


class Stations(Table):
    """Station records to refit a correction to."""
