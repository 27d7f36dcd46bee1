"""The `[cluster]` section."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from altgrid.config.base import FilePath, Section, explained


class Tls(Section):
    """PEM files, which every machine of the cluster must see at these paths."""

    ca: FilePath
    certificate: FilePath
    key: FilePath


class Cluster(Section):
    kind: Literal["local", "slurm", "pbs"] = "local"
    scheduler: str | None = None  # Attach to this address and start nothing.
    workers: PositiveInt | None = None
    processes: bool | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=0, ge=0, le=65535)  # 0 takes any free one.
    dashboard: str | Literal[False] = "127.0.0.1:0"
    tls: Tls | None = None
    patience: PositiveFloat | None = None  # Seconds without any worker before giving up.
    job: dict[str, Any] = {}  # Passed to dask-jobqueue.

    def changed(self, **options: Any) -> "Cluster":
        """With a command's options, where given, in place of the run file's."""
        given = {name: value for name, value in options.items() if value is not None}
        try:
            return Cluster.model_validate(self.model_dump() | given)
        except ValidationError as error:
            raise explained("The cluster's options", error) from None

    @model_validator(mode="after")
    def _jobs_have_a_queue(self) -> Self:
        if self.job and self.kind == "local":
            raise ValueError('job describes queue jobs. Set kind = "slurm" or "pbs".')
        return self
