"""A trained model as a folder of JSON, NumPy arrays and CSV. Loading one runs no code."""

import json
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from altgrid.errors import AltgridError, DamagedError
from altgrid.files import Location, PathLike, digest, locate, read_json, write_bytes
from altgrid.forcing.catalogue import Forcing
from altgrid.forcing.features import Patch
from altgrid.model.columns import REMEMBERS, columns_at, remembered
from altgrid.model.estimator import Read
from altgrid.model.predictor import OUTPUTS, Predictor
from altgrid.ownership import own_folder
from altgrid.years import describe_years, parse_years

FORMAT_VERSION = 1

_FILES = ("predictor.npz", "training.csv", "left_out.csv")
_RETRAIN = "Restore the run file, or train again with altgrid train."


@dataclass(frozen=True)
class Model:
    summary: dict[str, Any]  # model.json
    predictor: Predictor
    tables: dict[str, bytes] = field(repr=False)  # CSV files by name.
    outputs: tuple[str, ...] = OUTPUTS

    @property
    def id(self) -> str:
        return self.summary["id"]

    @property
    def reference(self) -> range:
        return parse_years(self.summary["reference_years"])

    def check(self, forcing: Forcing) -> None:
        trained, offered = self.summary["features"], forcing.feature_units
        problems = [
            f"{name} was {_in(trained.get(name))} in training and is {_in(offered.get(name))} here"
            for name in sorted(trained.keys() | offered.keys())
            if trained.get(name) != offered.get(name)
        ]
        problems += _changed_settings(self.summary["settings"], forcing.settings)
        if problems:
            raise AltgridError(
                f"{forcing.run.path} does not match the model: {'; '.join(problems)}. {_RETRAIN}"
            )

    @property
    def shared_reads(self) -> tuple[Read, ...]:
        why = (
            f"Whatever years it maps, the model needs normals of {describe_years(self.reference)}."
        )
        normals = Read(tuple(self.summary["features"]), self.reference, why)
        return (normals,) if self.predictor.response else ()

    def reads(self, forcing: Forcing, year: int) -> list[Read]:
        this_year = range(year, year + 1)
        if not self.predictor.response:
            return [Read(tuple(self.summary["features"]), this_year)]
        # Inputs that start later than in training would quietly shorten the memory.
        first = min(forcing.first_year("ddt"), self.summary["first_year_on_record"])
        return [
            Read(("stefan",), this_year),
            Read(("ddt",), remembered(this_year, first), REMEMBERS),
        ]

    def estimate(self, patch: Patch, years: range) -> dict[str, NDArray]:
        return self.predictor.estimate(
            columns_at(patch, self.predictor.columns, years, self.reference)
        )

    def bounds(self, alt: NDArray) -> dict[str, NDArray]:
        return self.predictor.bounds(alt)

    def files(self) -> dict[str, bytes]:
        """The folder's content, with model.json last because it vouches for the rest."""
        arrays = BytesIO()
        np.savez(arrays, allow_pickle=False, **self.predictor.arrays())
        files = {"predictor.npz": arrays.getvalue(), **self.tables}
        checksums = {name: digest(content) for name, content in files.items()}
        summary = {"format_version": FORMAT_VERSION, **self.summary, "files": checksums}
        return files | {"model.json": json.dumps(summary, indent=1, ensure_ascii=False).encode()}

    def save(self, folder: Location) -> None:
        own_folder(folder)
        for name, content in self.files().items():
            write_bytes(folder / name, content)


def load_model(path: PathLike) -> Model:
    folder = locate(path)
    if not (folder / "model.json").exists():
        raise AltgridError(f"There is no model in {folder}. Make one with altgrid train.")
    summary = read_json(folder / "model.json", FORMAT_VERSION)
    try:
        del summary["format_version"]
        checksums = summary.pop("files")
        files = {name: (folder / name).read_bytes() for name in _FILES}
        for name, content in files.items():
            if digest(content) != checksums[name]:
                raise ValueError(f"{name} is not as it was written")
        with np.load(BytesIO(files.pop("predictor.npz")), allow_pickle=False) as arrays:
            return Model(summary, Predictor.from_arrays(arrays), files)
    except (ValueError, KeyError, FileNotFoundError, BadZipFile) as error:
        raise DamagedError(
            f"The model in {folder} is damaged ({error}). Restore it, or train again."
        ) from error


def _in(units: str | None) -> str:
    return "no feature" if units is None else f"in {units or 'classes'}"


def _changed_settings(trained: dict[str, Any], offered: dict[str, Any]) -> list[str]:
    """Settings that would give the same features other meanings."""
    return [
        f"{name} was {json.dumps(trained[name])} and is now {json.dumps(offered[name])}"
        for name in sorted(trained.keys() & offered.keys())
        if trained[name] != offered[name]
    ]
