"""Which features a run has, in which units, and which input months each one reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from altgrid.config.run import Correction, Run
from altgrid.errors import AltgridError
from altgrid.files import digest
from altgrid.forcing.monthly import Series
from altgrid.forcing.terrain import TERRAIN_UNITS
from altgrid.sources.layer import Layer

# An input with one of these names takes the place of the computed feature.
COMPUTED_UNITS = {"ddt": "K day", "ddf": "K day", "stefan": "m"} | TERRAIN_UNITS
_RESERVED = ("ttop", "kudryavtsev", "amplitude", "lat", "lon", "time", "year", "month", "crs")
_MADE_OF = {
    "ddt": ("surface_temperature",),
    "amplitude": ("surface_temperature",),
    "stefan": ("ddt",),
    "ttop": ("ddt", "ddf"),
    "kudryavtsev": ("surface_temperature",),
} | dict.fromkeys(TERRAIN_UNITS, ("elevation",))

Month = tuple[int, int]


@dataclass(frozen=True)
class Forcing:
    """A run with its ingested layers: all that is needed to compute features anywhere."""

    run: Run
    layers: Mapping[str, Layer]

    def __post_init__(self) -> None:
        for name, layer in self.layers.items():
            place = f"{self.run.path}: {name}"
            if name in _RESERVED:
                raise AltgridError(f"{place} is a name that altgrid uses. Rename the input.")
            if layer.units != COMPUTED_UNITS.get(name, layer.units):
                raise AltgridError(
                    f"{place} is in {layer.units}, but an input of that name must be in "
                    f"{COMPUTED_UNITS[name]}. Correct its units, or rename it."
                )
            if ("." in name or name == "elevation") and layer.cadence != "static":
                raise AltgridError(f"{place} is {layer.cadence}. Give one map, with no time axis.")
        if self.series("surface_temperature").steps < 12 and not {"ddt", "ddf"} <= set(self.layers):
            raise AltgridError(
                f"{self.run.path}: degree days need daily or monthly temperatures, and these are "
                "annual or static. Give such inputs, or add inputs named ddt and ddf."
            )

    @property
    def is_synthetic(self) -> bool:
        labelled = any(layer.provenance.get("synthetic") for layer in self.layers.values())
        return self.run.product.synthetic or labelled

    def series(self, name: str) -> Series:
        return Series(self.run, self.layers, name)

    @cached_property
    def feature_units(self) -> dict[str, str]:
        """The paper's features and every further input."""
        corrections = self.run.corrections
        terms = {name for correction in corrections.values() for name in correction.terms}
        units = {name: self.series(name).units for name in corrections}
        units |= {name: COMPUTED_UNITS[name] for name in ("ddt", "ddf", "stefan")}
        for name, entry in sorted(self.run.inputs.items()):
            is_feature = name not in terms if entry.feature is None else entry.feature
            if is_feature and name not in COMPUTED_UNITS:
                units[name] = self.layers[name].units
        return units | (TERRAIN_UNITS if self.run.model.terrain else {})

    def varies(self, feature: str) -> bool:
        """Whether the feature can differ from year to year."""
        return any(self.layers[name].years for name in self.months_read([feature], [0]))

    def first_year(self, feature: str) -> int:
        """The first year on record that is whole, or 0 if the feature never varies."""
        layers = [self.layers[name] for name in self.months_read([feature], [0])]
        whole = (
            next((y for y in layer.years if not layer.gaps((y, m) for m in range(1, 13))), 0)
            for layer in layers
        )
        return max(whole)

    def months_read(self, features: Iterable[str], years: Iterable[int]) -> dict[str, set[Month]]:
        """For each input, the months that these features read in these years."""
        years = list(years)
        whole = {(year, month) for year in years for month in range(1, 13)}
        read: dict[str, set[Month]] = {}
        pending = list(features)
        while pending:
            name, months = pending.pop(), whole
            if name == "ddf" and name not in self.layers:
                after = self.run.degree_days.winter == "after"
                months = {(year + after - (month > 6), month) for year, month in whole}
                name = "surface_temperature"
            if name in self.layers or name in self.run.corrections:
                for layer in self.series(name).terms:
                    read.setdefault(layer.name, set()).update(months)
            else:
                pending += _MADE_OF[name]
        return read

    def require(self, features: Iterable[str], years: Iterable[int]) -> None:
        """Fail, naming the input and the months, unless the features can be computed."""
        for name, months in self.months_read(features, years).items():
            self.layers[name].require(sorted(months))

    def covers(self, features: Iterable[str], year: int) -> bool:
        try:
            self.require(features, [year])
        except AltgridError:
            return False
        return True

    def digest(self, features: Iterable[str], years: Iterable[int]) -> str:
        """Changes when, and only when, an input value or setting behind the features does."""
        read = {
            name: self.layers[name].digest(sorted({year for year, _ in months}))
            for name, months in self.months_read(features, years).items()
        }
        return digest(read, self._fixed_digest)

    @cached_property
    def settings(self) -> dict:
        """How inputs become features, whatever files they came from."""
        run = self.run
        settings: dict[str, Any] = {
            "degree_days": run.degree_days.model_dump(),
            "soil": run.soil.summary(),
        }
        for name, correction in run.corrections.items():
            terms = [
                {
                    "coefficient": coefficient,
                    "units": correction.term_units.get(term),
                    "lapse_rate": run.inputs[term].lapse_rate,
                }
                for term, coefficient in correction.terms.items()
            ]
            if correction != Correction(terms={name: 1}) or terms[0]["lapse_rate"]:
                settings[name] = {"terms": terms, "intercept": correction.intercept}
        if run.model.terrain:
            settings["cells_per_degree"] = run.grid.cells_per_degree
        return settings

    @cached_property
    def _fixed_digest(self) -> str:
        fixed = {
            name: layer.digest([])
            for name, layer in self.layers.items()
            if name in ("elevation", "soil.map") or name.endswith(".orography")
        }
        terms = {name: correction.terms for name, correction in self.run.corrections.items()}
        return digest(self.settings, terms, fixed, self.run.grid)
