"""Fitted recipes as plain arrays: all that a map needs, with no learning library behind it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from altgrid.forcing.features import Patch
from altgrid.model.applicability import FARTHEST_KM, Applicability, Climate
from altgrid.model.columns import COORDINATES, NORMAL, Columns, columns_at, table_columns
from altgrid.model.compiled.blend import CompiledBlend
from altgrid.model.compiled.blocks import Blocks, over_blocks
from altgrid.model.compiled.forest import Forest
from altgrid.model.compiled.oblivious import Oblivious
from altgrid.model.estimator import Read
from altgrid.model.intervals import FACTORS, factors, with_bounds
from altgrid.model.kriging import Kriging
from altgrid.model.sphere import nearest, to_space
from altgrid.years import describe_years

CLIMATE = (NORMAL + "ddt", NORMAL + "ddf")

_LEAST_RATIO = np.float32(0.05)


@dataclass(frozen=True)
class UsersRegressor:
    """A fitted scikit-learn regressor in place of the compiled blend. It cannot be stored."""

    regressor: Any

    def of_blocks(self, blocks: Blocks) -> NDArray[np.float32]:
        rows = blocks.values.transpose(0, 2, 1).reshape(len(blocks.gaps), blocks.values.shape[1])
        found, whole = blocks.gaps.copy(), ~np.isnan(blocks.gaps)
        if whole.any():
            found[whole] = np.ravel(self.regressor.predict(rows[whole]))
        return found


@dataclass(frozen=True)
class Predictor(ABC):
    """What every fitted recipe has. Each further field is an array or a NamedTuple of arrays."""

    method: ClassVar[str] = "a Stefan-informed {trees}"
    carries_state: ClassVar[bool] = False

    tree_columns: tuple[str, ...]
    trees: CompiledBlend | UsersRegressor
    applicability: Applicability
    measured: NDArray  # (place, 3), as from `to_space`
    interval: NDArray

    @property
    def variables(self) -> tuple[str, ...]:
        return "alt", "alt_lower", "alt_upper", "extrapolation"

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """All that `estimate` reads."""

    @abstractmethod
    def estimate(self, columns: Columns) -> dict[str, NDArray]:
        """`alt`, `extrapolation` and the factors of the bounds, as (cell, year) or (cell, 1)."""

    @property
    def normal_features(self) -> tuple[str, ...]:
        return tuple(name.removeprefix(NORMAL) for name in self.columns if name.startswith(NORMAL))

    @property
    def annual_features(self) -> tuple[str, ...]:
        return tuple(n for n in self.columns if not n.startswith(NORMAL) and n not in COORDINATES)

    def shared_reads(self, reference: range) -> list[Read]:
        why = f"Whatever years it maps, the model needs normals of {describe_years(reference)}."
        return [Read(self.normal_features, reference, why)] if self.normal_features else []

    def reads(self, year: int) -> list[Read]:
        return [Read(self.annual_features, range(year, year + 1))]

    def of_patch(
        self, patch: Patch, years: range, reference: range, state: NDArray | None
    ) -> dict[str, NDArray]:
        return self.estimate(columns_at(patch, self.columns, years, reference))

    def estimate_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """The product's variables for each row of a table of samples."""
        found = with_bounds(self.estimate(table_columns(table, self.columns)))
        return pd.DataFrame({name: each[:, 0] for name, each in found.items()}, table.index)

    @property
    def fitted(self) -> dict[str, Any]:
        """Numbers for the model's description."""
        return {}

    def arrays(self) -> dict[str, NDArray]:
        parts = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        if isinstance(self.trees, CompiledBlend):
            parts |= {"boosted": self.trees.boosted, "forest": self.trees.forest}
        arrays = {"tree_columns": np.array(self.tree_columns)}
        for name, part in parts.items():
            if isinstance(part, tuple):
                arrays |= {f"{name}.{key}": array for key, array in part._asdict().items()}  # type: ignore[attr-defined]
            else:
                arrays[name] = part
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> Self:
        """Raises ValueError or KeyError unless the compiled kernels can safely use the arrays."""
        names = tuple(arrays["tree_columns"].tolist())

        def part(name: str, kind: Any) -> Any:
            if name in arrays:
                return arrays[name]
            found = kind(*(arrays[f"{name}.{field}"] for field in kind._fields))
            if hasattr(found, "is_sound") and not found.is_sound(len(names)):
                raise ValueError(f"its {name} is malformed")
            return found

        trees = CompiledBlend(part("boosted", Oblivious), part("forest", Forest))
        loaded = cls(names, trees, *(part(field.name, field.type) for field in fields(cls)[2:]))
        if loaded.measured.shape[1:] != (3,) or loaded.interval.shape != (2,):
            raise ValueError("its places or its interval are malformed")
        return loaded


def places_of(columns: Columns) -> NDArray:
    return to_space(*(columns[name][:, 0] for name in COORDINATES))


@dataclass(frozen=True)
class PaperPredictor(Predictor):
    """Trees give the depth from each year's features. `interval` is the bounds' two factors."""

    @property
    def columns(self) -> list[str]:
        return [*self.tree_columns, *COORDINATES]

    def estimate(self, columns: Columns) -> dict[str, NDArray]:
        features = [columns[name] for name in self.tree_columns]
        kernels = self.trees.of_blocks, self.applicability.outside
        alt, outside = over_blocks(features, *kernels, key=columns.get("ddt"))
        outside |= (nearest(places_of(columns), self.measured) > FARTHEST_KM)[:, None]
        bounds = (np.full((len(alt), 1), factor, np.float32) for factor in self.interval)
        found = {"alt": np.maximum(alt, 0, out=alt), "extrapolation": outside}
        return found | dict(zip(FACTORS, bounds, strict=True))


@dataclass(frozen=True)
class PlacePredictor(Predictor):
    """Trees and kriging give each place's ratio to Stefan's depth, which then sets every year's.

    `interval` is the two quantiles of the held-out errors, each over its `spread`.
    """

    kriging: Kriging
    climate: Climate

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(["stefan", "ddt", *self.tree_columns, *CLIMATE, *COORDINATES]))

    @property
    def fitted(self) -> dict[str, Any]:
        return {"law": "stefan", "variogram": self.kriging.variogram._asdict()}

    def estimate(self, columns: Columns) -> dict[str, NDArray]:
        return self.of_years(self.of_place(columns), columns)

    def of_years(self, place: Columns, columns: Columns) -> dict[str, NDArray]:
        """The estimate, from what `of_place` gave."""
        outside = self.is_beyond(columns) | place["extrapolation"]
        found = {"alt": place["ratio"] * columns["stefan"], "extrapolation": outside}
        return found | dict(zip(FACTORS, factors(self.interval, place["spread"]), strict=True))

    def is_beyond(self, columns: Columns) -> NDArray[np.bool_]:
        """Whether each summer lies further from its normal than training saw."""
        return self.climate.is_beyond(columns["ddt"], columns[CLIMATE[0]])

    def of_place(self, columns: Columns) -> dict[str, NDArray]:
        """`ratio`, the relative `spread` of its error, and `extrapolation`."""
        (by_trees,) = over_blocks([columns[n] for n in self.tree_columns], self.trees.of_blocks)
        return self.after_trees(by_trees, columns)

    def after_trees(self, by_trees: NDArray, columns: Columns) -> dict[str, NDArray]:
        """`of_place`, where the trees' ratio is known."""
        places = places_of(columns)
        ratio = np.maximum(by_trees + self.kriging.at(places)[:, None], _LEAST_RATIO)
        km = nearest(places, self.measured)[:, None]
        compared = [columns[name] for name in compared_columns(self.tree_columns)]
        unlike = self.applicability.dissimilarity(np.hstack(compared))[:, None]
        # No score reaches ground that is far from the data or unlike them. It is assumed to have
        # up to twice the variance.
        foreign = 2 - 1 / (1 + unlike**2 + (km / FARTHEST_KM) ** 2)
        spread = np.sqrt(self.kriging.variogram.unknown_share(km) * foreign)
        outside = (unlike > 1) | (km > FARTHEST_KM)
        outside |= self.climate.is_foreign([columns[name] for name in CLIMATE])
        return {"ratio": ratio, "spread": spread, "extrapolation": outside}


def compared_columns(tree_columns: Sequence[str]) -> list[str]:
    """What makes two places alike: the trees' features, and the climate that the law acts on."""
    return [*tree_columns, *CLIMATE]
