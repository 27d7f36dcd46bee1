"""The `[cluster]` section."""

from pydantic import PositiveInt

from altgrid.config.base import Section


class Cluster(Section):
    scheduler: str | None = None
    workers: PositiveInt | None = None
