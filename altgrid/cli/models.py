"""Commands that fit and examine the model."""

from typing import TYPE_CHECKING, Literal

import altgrid

if TYPE_CHECKING:
    from pandas import DataFrame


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


def explain(
    run_file: str, *, out: str, workers: int | None = None, scheduler: str | None = None
) -> None:
    """Rank the features of the model in OUT, and write OUT/explanation.

    Parameters
    ----------
    run_file
        The TOML run file.
    out
        The folder or URL with the model.
    workers
        How many workers to start. By default, one for each core.
    scheduler
        Address of a running Dask scheduler to use instead.
    """
    tables = altgrid.explain(run_file, out, workers=workers, scheduler=scheduler)
    if "year_response" in tables:
        print("What sets a place's ratio to Stefan's depth. Warmth also acts through Stefan.")
    columns = ["feature", "shap", "forest_importance", "pearson", "composite_rank"]
    _show(tables["importance"], columns)


def _show(table: "DataFrame", columns: list[str]) -> None:
    if "synthetic" in table:
        print("SYNTHETIC DATA: no claim about real ground.")
    print(table[columns].to_string(index=False, float_format="{:.3f}".format))


COMMANDS = (train, explain)
