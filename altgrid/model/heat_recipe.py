"""Training the heat model: the default recipe's place model, and one surface offset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from altgrid.files import digest
from altgrid.model.columns import NORMAL, table_columns
from altgrid.model.heat import HeatFlow, HeatPredictor, Surface
from altgrid.model.intervals import FACTORS, relative_errors, tail_quantiles, with_bounds
from altgrid.model.predictor import PlacePredictor
from altgrid.model.recipes import DefaultRecipe
from altgrid.model.samples import Samples, period_means
from altgrid.model.sites import site_weights
from altgrid.physics import heat

FEWEST_TEMPERATURE_SITES = 5  # For an interval.


@dataclass(frozen=True, repr=False)
class SiteClimate:
    """The monthly record at every `cell` of a table of samples, which its rows cannot hold."""

    flow: HeatFlow
    surface: Surface
    reference: range

    def __repr__(self) -> str:
        return f"SiteClimate({digest(self.flow, self.surface.values, self.reference)})"

    def at(self, cells: ArrayLike) -> Surface:
        return Surface(self.surface.values[np.asarray(cells)], self.surface.years)


class HeatRecipe(DefaultRecipe):
    """Observations say where the layer is thick, and heat flow says how it changes."""

    predictor_: HeatPredictor

    def __init__(
        self,
        features: Sequence[str] | Mapping[str, str],
        climate: SiteClimate,
        random_state: int = 0,
        leaf_size: int = 8,
        regressor: Any = None,
    ) -> None:
        super().__init__(features, random_state, leaf_size, regressor)
        self.climate = climate

    @classmethod
    def for_samples(cls, samples: Samples, **parameters: Any) -> Self:
        frame = samples.frame
        flow = HeatFlow.stated(samples.forcing, samples.reference.start)
        observed = range(frame["last_year"].max(), frame["last_year"].max() + 1)
        years = flow.years_read(samples.reference, observed)
        first = np.unique(frame["cell"], return_index=True)[1]
        values = np.empty((len(first), 12, len(years)), np.float32)
        for members, patch in samples.patches(first):
            values[members] = Surface.of(patch, years).values
        climate = SiteClimate(flow, Surface(values, years), samples.reference)
        return super().for_samples(samples, climate=climate, **parameters)

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        y = np.asarray(y, float)
        places, held_out = self._fit_places(X, y)
        magt = X["magt"] if "magt" in X else pd.Series(np.nan, X.index)
        flow = self.climate.flow
        if magt.notna().any():
            flow = flow._replace(offset=self._offset(places, X[magt.notna()]))
        parts = (getattr(places, field.name) for field in fields(places))
        self.predictor_ = HeatPredictor(*parts, np.array(flow, float), np.full(2, np.nan))  # type: ignore[call-arg]

        unseen, weights = self._rows(X, held_out), site_weights(X["group"])
        errors = relative_errors(y, unseen["alt"].to_numpy()) / held_out["spread"].to_numpy()
        self.predictor_ = replace(self.predictor_, interval=tail_quantiles(errors, weights))
        # A table may give one temperature for all of a site's years, so sites' means are compared.
        by_site = ((magt - unseen["magt"]) / held_out["spread"]).groupby(X["group"]).mean().dropna()
        if len(by_site) >= FEWEST_TEMPERATURE_SITES:
            quantiles = tail_quantiles(by_site.to_numpy(), np.ones(len(by_site)))
            self.predictor_ = replace(self.predictor_, magt_interval=quantiles)
        return self

    def _offset(self, places: PlacePredictor, rows: pd.DataFrame) -> float:
        cells, flow = rows.drop_duplicates("cell"), self.climate.flow
        ratio = places.of_place(table_columns(cells, places.columns))["ratio"]
        surface = self.climate.at(cells["cell"])
        return heat.fit_offset(
            rows.groupby("cell")["magt"].mean()[cells["cell"]].to_numpy(),
            ratio[:, 0] * cells[NORMAL + "stefan"].to_numpy(),
            *surface.part(slice(None), surface.years),
            flow.ground(),
            np.isin(surface.years, self.climate.reference),
            site_weights(cells["group"]),
        )

    def estimate(self, X: pd.DataFrame) -> pd.DataFrame:
        columns = table_columns(X, self.predictor_.columns)
        place = {name: each[:, 0] for name, each in self.predictor_.of_place(columns).items()}
        found = self._rows(X, pd.DataFrame(place, X.index))
        beyond = self.predictor_.is_beyond(columns)[:, 0]
        found["extrapolation"] = (found["extrapolation"] > 0) | beyond
        bounded = with_bounds({name: found[name].to_numpy("f4") for name in ("alt", *FACTORS)})
        return found.drop(columns=list(FACTORS)).assign(**bounded)

    def _rows(self, X: pd.DataFrame, place: pd.DataFrame) -> pd.DataFrame:
        """Means over each row's years. Lost permafrost counts as a table at the deepest depth."""
        _, first, cell = np.unique(X["cell"], return_index=True, return_inverse=True)
        surface, reference = self.climate.at(X["cell"].iloc[first]), self.climate.reference
        found = self.predictor_.conducted(
            {name: place[[name]].to_numpy()[first] for name in place},
            table_columns(X.iloc[first], [NORMAL + "stefan"]),
            surface,
            surface.years,
            reference,
        )
        found["alt"] = np.nan_to_num(found["alt"], nan=heat.DEEPEST_TABLE)
        # Rows from before a gap in the inputs take the record's first year.
        period = (X[end].clip(surface.years[0]).to_numpy() for end in ("first_year", "last_year"))
        wanted = ("alt", "magt", "magt_lower", "magt_upper", "extrapolation", *FACTORS)
        names = [name for name in found if name in wanted]
        means = period_means((found[name][cell] for name in names), surface.years, *period)
        return pd.DataFrame(dict(zip(names, means, strict=True)), X.index)
