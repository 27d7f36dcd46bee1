"""A whole run file."""

import json
import os
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, NonNegativeFloat, PositiveFloat, PrivateAttr, model_validator
from upath import UPath

from altgrid.config.base import FilePath, Section, YearSpan
from altgrid.config.cluster import Cluster
from altgrid.config.ground import Mask, Soil
from altgrid.config.inputs import Input, Quantity, Source
from altgrid.config.scenarios import Projection, Scenario, ScenarioName
from altgrid.config.tables import Stations, Table
from altgrid.errors import AltgridError, suggestion
from altgrid.files import Location, PathLike, locate
from altgrid.grid import Bounds, Grid
from altgrid.physics.defaults import DAILY_SPREAD
from altgrid.years import parse_years

FORMAT_VERSION = 1
MOST_INTERCEPT = 20  # K. The ground's surface is never so far from the air on average.
MOST_CELLS = 1_000_000_000  # Twice the Northern Hemisphere at 1 km.

Recipe = Literal["default", "paper", "heat"]
InputName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]


class GridSection(Section):
    bounds: Bounds
    cells_per_degree: PositiveFloat = 120
    years: YearSpan
    tile_size: int = Field(256, ge=8, le=512)

    @model_validator(mode="after")
    def _fits_on_earth(self) -> Self:
        west, south, east, north = self.bounds
        if not (-90 <= south < north <= 90 and -360 <= west < east <= min(west + 360, 540)):
            raise ValueError(
                f"bounds {list(self.bounds)} must be west, south, east, north in degrees, with "
                "west < east and south < north. Across 180°, continue counting: 170 to 190."
            )
        rows, columns = Grid.covering(self.bounds, self.cells_per_degree).shape
        if rows * columns > MOST_CELLS:
            raise ValueError(
                f"the grid has {rows:,} x {columns:,} = {rows * columns:,} cells and the limit is "
                f"{MOST_CELLS:,}. Narrow the bounds or lower cells_per_degree."
            )
        return self


class Correction(Section):
    """intercept + the sum of coefficient x input: in °C, or in mm per month."""

    terms: dict[str, float] = Field(min_length=1)
    intercept: float = 0.0
    term_units: dict[str, Literal["mm/month", "mm/day"]] = {}
    fitted_to: str | None = None  # The data that the coefficients belong to, for the provenance.
    stations: Stations | None = None  # If given, the coefficients are refitted to them.


class DegreeDays(Section):
    daily_spread: NonNegativeFloat = DAILY_SPREAD
    winter: Literal["before", "after"] = "before"


class Heat(Section):
    thawing_n: float = Field(default=1.0, ge=0.1, le=2)
    freezing_n: float = Field(default=1.0, ge=0.1, le=2)
    geothermal_flux: float = Field(default=0.05, ge=0, le=0.3)  # W/m²


class ModelSection(Section):
    path: FilePath | None = None  # A model to apply, so that none is trained.
    recipe: Recipe = "default"
    seed: int = Field(default=0, ge=0, lt=2**31)
    folds: int = Field(default=10, ge=2, le=100)
    site_km: float = Field(default=1.0, ge=0, le=50)
    terrain: bool | None = None  # By default, for any recipe but the paper's, given an elevation.
    physics: Literal["stefan", "kudryavtsev", "heat"] = "stefan"
    run_validate: bool = Field(default=False, alias="validate")
    run_explain: bool = Field(default=True, alias="explain")


class ProductSection(Section):
    title: str = "Active-layer thickness of permafrost"
    creator: str | None = None
    institution: str | None = None
    license: str | None = None
    credits: str | None = None
    synthetic: bool = False
    variables: list[Literal["ddt", "ddf", "ttop", "stefan"]] = []  # Stored besides the usual ones.


class Run(Section):
    """A checked run file, with its paths made absolute."""

    format_version: Literal[1] = 1
    observations: list[Table] = []
    grid_section: GridSection = Field(alias="grid")
    inputs: dict[InputName, Input]
    surface_temperature: Correction | None = None
    precipitation: Correction | None = None
    degree_days: DegreeDays = DegreeDays()
    soil: Soil = Soil()
    heat: Heat = Heat()
    mask: Mask = Mask()
    model: ModelSection = ModelSection()
    product: ProductSection = ProductSection()
    cluster: Cluster = Cluster()
    scenarios: dict[ScenarioName, Scenario] = {}
    projection: Projection = Projection()

    _path: str = PrivateAttr("the run file")

    @property
    def path(self) -> str:
        return self._path

    @property
    def grid(self) -> Grid:
        return Grid.covering(self.grid_section.bounds, self.grid_section.cells_per_degree)

    def on(self, grid: Grid) -> "Run":
        """The same run on another part of its grid's lattice."""
        section = self.grid_section.model_copy(update={"bounds": grid.bounds})
        return self.model_copy(update={"grid_section": section})

    @property
    def has_terrain(self) -> bool:
        return self.model.terrain is not False and "elevation" in self.inputs

    @property
    def years(self) -> range:
        return parse_years(self.grid_section.years)

    @property
    def conducts_heat(self) -> bool:
        """Whether it asks for the heat model, fitted to observations or alone."""
        return (self.model.recipe if self.observations else self.model.physics) == "heat"

    @property
    def needed_years(self) -> range:
        """The calendar years that the inputs must touch for the map and its permafrost mask."""
        ends = (*self.grid_section.years, *(self.mask.reference_years or ()))
        return self.years_touched(range(min(ends), max(ends) + 1))

    def years_touched(self, years: range) -> range:
        """The calendar years that the thaws and winters of `years` reach into."""
        starts = [start for name in ("ddt", "ddf") for start in self.season_starts(name).values()]
        return range(years.start - (min(starts) < 0), years.stop + (max(starts) > 0))

    def season_starts(self, name: str) -> dict[str, int]:
        """By hemisphere, where a year's ddt or ddf starts, in months from its January."""
        _, south, _, north = self.grid.bounds
        shift = 0 if name == "ddt" else {"before": -6, "after": 6}[self.degree_days.winter]
        return ({"north": shift} if north > 0 else {}) | ({"south": shift - 6} if south < 0 else {})

    @property
    def corrections(self) -> dict[str, Correction]:
        """Surface temperature and precipitation as sums of inputs. An input of that name is one."""
        stated = {
            "surface_temperature": self.surface_temperature,
            "precipitation": self.precipitation,
        }
        return {
            name: correction or Correction(terms={name: 1.0})
            for name, correction in stated.items()
            if correction or name in self.inputs
        }

    @property
    def sources(self) -> dict[str, Source]:
        """Every raster that the run reads: inputs, their orographies, the soil map and masks."""
        sources = []
        for name, entry in self.inputs.items():
            sources.append(Source(name, entry, self._quantity(name)))
            if entry.orography:
                sources.append(Source(f"{name}.orography", entry.orography, "height"))
        return {source.name: source for source in sources + self.soil.sources + self.mask.sources}

    def _quantity(self, name: str) -> Quantity:
        for corrected, correction in self.corrections.items():
            if name in correction.terms:
                return "temperature" if corrected == "surface_temperature" else "precipitation"
        if self.inputs[name].orography:
            return "temperature"
        if self.inputs[name].classes:
            return "classes"
        return "height" if name == "elevation" else "other"

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if "surface_temperature" not in self.corrections:
            raise ValueError(
                "there is no ground-surface temperature. Add an input named surface_temperature, "
                "or a [surface_temperature] section whose terms name your temperature inputs."
            )
        for section, correction in self.corrections.items():
            for name in correction.terms:
                if name not in self.inputs:
                    raise ValueError(
                        f"[{section}] terms names {name!r}, which is not in [inputs]. "
                        + suggestion(name, self.inputs)
                    )
            for name in correction.term_units:
                if name not in correction.terms:
                    raise ValueError(f"[{section}] term_units names {name!r}, which is not a term.")
            if section in self.inputs and section not in correction.terms:
                raise ValueError(f"[{section}] would hide the input {section}. Rename the input.")
        if self.surface_temperature and self.surface_temperature.term_units:
            raise ValueError("[surface_temperature] is always in °C. Remove term_units.")
        if self.surface_temperature and abs(self.surface_temperature.intercept) > MOST_INTERCEPT:
            raise ValueError(
                f"[surface_temperature] intercept = {self.surface_temperature.intercept:g} is over "
                f"{MOST_INTERCEPT} K. Inputs are converted to °C before the sum, so give the "
                "intercept for temperatures in °C."
            )
        for name, entry in self.inputs.items():
            if (entry.orography is None) != (entry.lapse_rate is None):
                raise ValueError(f"inputs.{name} needs both orography and lapse_rate, or neither.")
            if entry.orography and "elevation" not in self.inputs:
                raise ValueError(f"inputs.{name} has a lapse rate: add an input named elevation.")
            if entry.lapse_rate and self._quantity(name) == "precipitation":
                raise ValueError(
                    f"inputs.{name} is precipitation, and a lapse rate is for temperatures. Remove "
                    "orography and lapse_rate."
                )
        if self.model.terrain and "elevation" not in self.inputs:
            raise ValueError("[model] terrain needs an input named elevation.")
        return self


RunLike: TypeAlias = PathLike | Mapping[str, Any] | Run
"""The path of a run file, or its contents as a dict, whose paths start at the current folder."""


def load_run(run_file: RunLike) -> Run:
    """Read and check a run file. No input is opened."""
    if isinstance(run_file, Run):
        return run_file
    if isinstance(run_file, Mapping):
        return _checked(json.loads(json.dumps(run_file, default=_plain)), "The run", None)
    path = locate(run_file)
    try:
        table = tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise AltgridError(
            f"Cannot read the run file {path}: {error.strerror or 'not found'}. Check the path."
        ) from error
    except ValueError as error:
        raise AltgridError(f"{path} is not valid UTF-8 TOML: {error}. Correct it.") from error
    return _checked(table, str(path), path.parent)


def _plain(value: Any) -> Any:
    """Paths and NumPy's numbers as a run file would hold them."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike | UPath):
        return str(value)
    raise AltgridError(
        f"The run holds a {type(value).__name__}, and can hold only what a run file does: text, "
        "numbers, lists, dicts and paths. Save data to a file, and give its path."
    )


def _checked(table: dict[str, Any], name: str, folder: Location | None) -> Run:
    if table.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise AltgridError(
            f"{name} has format_version {table['format_version']!r} and this altgrid reads "
            f"{FORMAT_VERSION}. Upgrade altgrid."
        )
    run = Run.checked(name, table, folder)
    run._path = name
    return run
