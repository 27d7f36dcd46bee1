"""Commands that fit and examine the model."""

from typing import Literal

import altgrid


def train(
    run_file: str,
    *,
    out: str,
    recipe: Literal["default", "paper"] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Fit the model, score it at held-out places and write OUT/model.

    Parameters
    ----------
    run_file
        The TOML run file.
    out
        The output folder or URL.
    recipe
        Replaces the run file's recipe.
    workers
        How many workers to start. By default, one for each core.
    scheduler
        Address of a running Dask scheduler to use instead.
    """
    altgrid.train(run_file, out, recipe=recipe, workers=workers, scheduler=scheduler)


COMMANDS = (train,)
