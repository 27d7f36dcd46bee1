"""The commands. Each takes its flags and their help from the public function of the same name.

A function's source is read and not imported, because the scientific stack takes seconds to load.
"""

import ast
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import altgrid
from altgrid.cli import results
from altgrid.errors import with_flags

COMMANDS = {
    "build": "Write OUT/alt.zarr with the model in OUT. Also resumes, updates and repairs it.",
    "calibrate": "Refit the temperature and precipitation corrections to weather stations.",
    "check": "Show each gridded input's coverage, units, range and gaps, with pictures.",
    "cluster": "Start a cluster, print its address and keep it up until Ctrl-C.",
    "compare": "Score a product against measurements, a raster, or another product or edition.",
    "cube": "Write the inputs on the map's grid as Zarr, with a run file that builds from them.",
    "demo": "Run the whole job on synthetic inputs, with no network, and leave a report.",
    "explain": "Rank the features of the model in OUT, and write OUT/explanation.",
    "export": "Write maps as Cloud-Optimised GeoTIFF, NetCDF or PNG.",
    "fetch": "Download the region and years that a run file needs, and say what to get by hand.",
    "ingest": "Convert the gridded inputs to cropped Zarr, adding only what is new or changed.",
    "init": "Write a commented run file whose inputs can all be fetched without an account.",
    "panel": "Test what seasonal precipitation adds to estimates of ALT at monitored boreholes.",
    "project": "Run a heat product forward under the run file's climate scenarios.",
    "report": "Write report.html, one file that works offline, and its figures.",
    "run": "Do every step that the run file calls for, skipping what is up to date.",
    "sample": "Give the series at points, or a profile or outlook along a route.",
    "train": "Fit the model, score it at held-out places and write OUT/model.",
    "trends": "Find how the mapped thickness changed, by cell and by region.",
    "validate": "Score the recipes and other learners on held-out data, and write OUT/validation.",
    "verify": "Check the published product for missing or corrupt files.",
    "view": "Explore the maps in a browser, down to single cells. Ctrl-C stops it.",
}

_WITHOUT_A_FLAG = ("run_file", "product", "folder", "points", "other")
_ONLY_IN_PYTHON = ("regressor", "wait", "write")
# By a function's annotation. Paths, spans of years and whatever else is not listed are text.
_TYPES: dict[str, Any] = {
    "bool": bool,
    "int": int,
    "float": float,
    "tuple[float, float]": tuple[float, float],
    "Bounds": tuple[float, float, float, float],
}
# These replace the first sentence of a docstring's entry, which offers Python objects too.
_OPENINGS = {
    "RunLike": "The TOML run file.",
    "ProductLike": "The output folder of a run, or its URL.",
}
_HELP = {
    "workers": "How many workers to start. By default, one for each core.",
    "scheduler": "The address of a running Dask scheduler to use instead.",
}


def __getattr__(name: str) -> Callable[..., None]:
    """A command is made when Cyclopts asks for it, so that only one function's source is read."""
    if name not in COMMANDS:
        raise AttributeError(name)

    def command(*values: Any, **options: Any) -> None:
        given = signature.bind(*values, **options).arguments
        result = getattr(altgrid, name)(**given)
        if show := getattr(results, name, None):
            show(result, **given)

    source = (Path(altgrid.__file__).parent / "workflow" / f"{name}.py").read_bytes()
    (function,) = (node for node in ast.parse(source).body if getattr(node, "name", "") == name)
    signature = inspect.Signature(_parameters(function))
    command.__name__ = name
    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {key: each.annotation for key, each in signature.parameters.items()}
    return command


def _parameters(function: Any) -> list[inspect.Parameter]:
    stated, entries = function.args, _entries(ast.get_docstring(function) or "")
    required = [None] * (len(stated.args) - len(stated.defaults))
    defaults = required + stated.defaults + stated.kw_defaults
    parameters = []
    for argument, default in zip(stated.args + stated.kwonlyargs, defaults, strict=True):
        name, annotation = argument.arg, ast.unparse(argument.annotation)
        if name in _ONLY_IN_PYTHON:
            continue
        is_placed = name in _WITHOUT_A_FLAG and argument in stated.args
        kind = (
            inspect.Parameter.POSITIONAL_OR_KEYWORD if is_placed else inspect.Parameter.KEYWORD_ONLY
        )
        value = ast.literal_eval(default) if default else inspect.Parameter.empty
        option = _option(annotation, value, _HELP.get(name) or _help(annotation, entries[name]))
        parameters.append(inspect.Parameter(name, kind, default=value, annotation=option))
    return parameters


def _option(annotation: str, default: Any, text: str) -> Any:
    """The annotation that tells Cyclopts how to read and describe one argument."""
    is_list = "Sequence[" in annotation or "Iterable[" in annotation
    kind = list[str] if is_list else _TYPES.get(annotation.removesuffix(" | None"), str)
    settings = Parameter(
        help=text,
        consume_multiple=is_list,
        negative=None if default is True else (),  # As in --no-browser.
        show_default=None if default else False,
    )
    return Annotated[kind | None if default is None else kind, settings]


def _entries(docstring: str) -> dict[str, str]:
    """What a NumPy-style docstring says of each parameter."""
    section = re.split(r"\w+\n-+\n", docstring)[1]
    return {
        name: " ".join(text.split())
        for names, text in re.findall(r"^(\w[\w, ]*?)(?: : .*)?\n((?: +.+\n?)+)", section, re.M)
        for name in names.split(", ")
    }


def _help(annotation: str, entry: str) -> str:
    if annotation in _OPENINGS:
        entry = f"{_OPENINGS[annotation]} {entry.partition('. ')[2]}".strip()
    return with_flags(re.sub(" or Data(Frame|Array)", "", entry))
