"""One correction refitted to station records, with its error before and after."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from altgrid.calibration.records import StationRecords
from altgrid.config.run import Correction
from altgrid.config.tables import Stations
from altgrid.errors import AltgridError
from altgrid.sources.steps import days_in
from altgrid.years import describe_years

FEWEST_STATIONS = 3
WORST_CONDITION = 1e5
SNOW_MONTHS = (11, 12, 1, 2, 3)
# An annual mean this far from its station's usual offset to the inputs has lost months.
FARTHEST_YEAR = 2.5  # K
# Ground is up to 8 K warmer than the air over a year. A greater correction is a misread table.
MOST_SHIFT = 8.0  # K
MOST_RATIO = 5.0  # of precipitation; wrong units or cadences are off by 10 and more
FEWEST_MONTHS = 9  # of the calendar, to fit slopes that hold all year

_TERM = "input: "  # Prefix of the columns that hold the inputs, which users name.


@dataclass(frozen=True)
class Refit:
    summary: dict[str, Any]  # JSON-able
    scored: pd.DataFrame  # The scored records, with `observed`, `before` and `held_out`


def attach_terms(
    records: StationRecords, section: str, values: dict[str, NDArray], point: NDArray, years: range
) -> None:
    """Give each record its inputs, from arrays (point, year, 12) and each record's `point`."""
    frame = records.frame
    year = frame["year"].to_numpy() - years.start
    for name, monthly in values.items():
        if not records.annual:
            term = monthly[point, year, frame["month"].to_numpy() - 1]
        elif section == "precipitation":
            term = monthly[point, year].sum(axis=1, dtype=float)
        else:
            days = [days_in(frame["year"], frame["month"] + month) for month in range(1, 13)]
            term = np.average(monthly[point, year], axis=1, weights=np.transpose(days))
        frame[_TERM + name] = term.astype(float)
    inputs = frame[[_TERM + name for name in values]]
    records.leave_out(inputs.isna().any(axis=1), "the inputs have no value there and then")


def refit(
    records: StationRecords, section: str, correction: Correction, stations: Stations
) -> Refit:
    """Fit to records that have their terms. The stated coefficients stay unless they are beaten."""
    annual_temperature = records.annual and section == "surface_temperature"
    if annual_temperature:
        _leave_out_far_years(records, correction)
    frame = records.frame
    station, sites = pd.factorize(frame["site"])
    require_stations(records)

    # Annual means, or one season's, say nothing of the swing on which degree days depend.
    one_season = not records.annual and frame["month"].nunique() < FEWEST_MONTHS
    mode = stations.refit or ("intercept" if annual_temperature or one_season else "all")
    inputs = _inputs(frame, correction)
    months = 12 if records.annual and section == "precipitation" else 1
    design = np.column_stack([inputs, np.full(len(frame), months)])
    stated = np.array([*correction.terms.values(), correction.intercept])
    free = np.arange(len(stated)) if mode == "all" else np.array([len(stated) - 1])
    other_sensor, steps = _sensor_steps(records, section, stations)
    fitted_design = np.column_stack([design[:, free], *steps.values()])
    if not is_determined(fitted_design):
        remedy = "Add records"
        if mode == "all":
            remedy = 'Remove a term that repeats another, or state refit = "intercept"'
        raise AltgridError(
            f"[{section}] {records.label} cannot tell the terms {list(correction.terms)} and the "
            f"intercept apart. {remedy}."
        )

    observed, before = frame["value"].to_numpy(), design @ stated
    _require_plausible(records, section, observed, before)
    change, change_by_station = fit_with_holdout(fitted_design, observed - before, station)
    held_out = before + (design[:, free] * change_by_station[station, : len(free)]).sum(axis=1)
    if section == "precipitation":
        before, held_out = np.maximum(before, 0), np.maximum(held_out, 0)
    scored = frame[["site", "lat", "lon", "elevation", "year", "month"]].assign(
        observed=observed, before=before, held_out=held_out
    )[~other_sensor]
    errors = {name: scores(scored["observed"], scored[name]) for name in ("before", "held_out")}
    by_station = (scored["held_out"] - scored["observed"]).groupby(scored["site"]).mean()
    worst = by_station.abs().idxmax()
    fitted = stated.copy()
    fitted[free] += change[: len(free)]
    fitted = fitted.round(6)
    summary = {
        "section": section,
        "source": records.label,
        "records": len(frame),
        "cadence": "annual" if records.annual else "monthly",
        "stations": len(sites),
        "years": describe_years(frame["year"]),
        "scored_years": describe_years(scored["year"]),
        "left_out": dict(records.left_out),
        "units": "°C" if section == "surface_temperature" else "mm",
        "refit": mode,
        "stated": {"terms": correction.terms, "intercept": correction.intercept},
        "fitted": {
            "terms": dict(zip(correction.terms, fitted[:-1].tolist(), strict=True)),
            "intercept": float(fitted[-1]),
        },
        "sensor_steps": dict(zip(steps, change[len(free) :].tolist(), strict=True)),
        "scores": errors,
        "worst_station": [worst, float(by_station[worst])],
        "improved": errors["held_out"]["rmse"] < errors["before"]["rmse"],
    }
    return Refit(summary, scored)


def is_determined(design: NDArray) -> bool:
    """Whether every column adds something that the others lack."""
    lengths = np.linalg.norm(design, axis=0)
    enough = len(design) > design.shape[1] and lengths.all()
    return bool(enough and np.linalg.cond(design / lengths) < WORST_CONDITION)


def fit_with_holdout(design: NDArray, target: NDArray, station: NDArray) -> tuple[NDArray, NDArray]:
    """The coefficients from all rows, and for each station those from the other stations alone.

    `station` numbers the rows' stations from 0. The second result is (station, column).
    """
    columns = design.shape[1]
    gram = np.zeros((station.max() + 1, columns, columns))
    moment = np.zeros((station.max() + 1, columns))
    np.add.at(gram, station, design[:, :, None] * design[:, None, :])
    np.add.at(moment, station, design * target[:, None])
    # A column may rest on one station alone; the pseudo-inverse then gives it no weight.
    others = np.linalg.pinv(gram.sum(axis=0) - gram, 1e-13, hermitian=True)
    held_out = np.einsum("sij,sj->si", others, moment.sum(axis=0) - moment)
    return np.linalg.lstsq(design, target)[0], held_out


def scores(observed: NDArray, predicted: NDArray) -> dict[str, float]:
    error = predicted - observed
    return {
        "rmse": float(np.sqrt(np.mean(error**2))),
        "mae": float(np.mean(np.abs(error))),
        "bias": float(np.mean(error)),
        "r2": float(1 - np.mean(error**2) / np.var(observed)) if np.ptp(observed) else 0.0,
    }


def _require_plausible(
    records: StationRecords, section: str, observed: NDArray, before: NDArray
) -> None:
    stations, inputs = observed.mean(), before.mean()
    if section == "precipitation":
        units, is_far = "mm", max(stations, inputs) > MOST_RATIO * min(stations, inputs)
    else:
        units, is_far = "°C", abs(stations - inputs) > MOST_SHIFT
    if is_far:
        cadence, other = ("annual", "monthly") if records.annual else ("monthly", "annual")
        raise AltgridError(
            f"[{section}] {records.label}, read as {cadence} records, averages {stations:.1f} "
            f"{units} where the stated coefficients give {inputs:.1f}. That is too far to refit. "
            f"Check the units and elevations of both. If the records are {other}, state cadence = "
            f'"{other}". If the difference is real, bring the stated coefficients nearer first.'
        )


def require_stations(records: StationRecords) -> None:
    if (count := records.frame["site"].nunique()) < FEWEST_STATIONS:
        reasons = "; ".join(f"{number} {reason}" for reason, number in records.left_out.items())
        raise AltgridError(
            f"{records.label} has usable records of {count} stations on the grid, and holding "
            f"stations out needs {FEWEST_STATIONS}. Left out: {reasons or 'none'}. Add stations, "
            "widen the bounds, or do without calibration."
        )


def _inputs(frame: pd.DataFrame, correction: Correction) -> NDArray[np.float64]:
    return frame[[_TERM + name for name in correction.terms]].to_numpy()


def _leave_out_far_years(records: StationRecords, correction: Correction) -> None:
    frame = records.frame
    offset = frame["value"] - _inputs(frame, correction) @ list(correction.terms.values())
    departure = offset - offset.groupby(frame["site"]).transform("median")
    reason = f"a year over {FARTHEST_YEAR} K from its station's usual offset"
    records.leave_out(departure.abs() > FARTHEST_YEAR, reason)


def _sensor_steps(
    records: StationRecords, section: str, stations: Stations
) -> tuple[NDArray[np.bool_], dict[str, NDArray]]:
    """The records on the shorter side of the change, and columns that absorb their offset.

    Each column's coefficient is the later sensor's reading minus the earlier one's.
    """
    frame = records.frame
    if section != "surface_temperature" or not stations.sensor_change:
        return np.zeros(len(frame), bool), {}
    later = frame["year"].to_numpy() >= stations.sensor_change
    other, sign = (later, 1.0) if later.mean() <= 0.5 else (~later, -1.0)
    snow = frame["month"].isin(SNOW_MONTHS).to_numpy()
    seasons = {"November to March": snow, "April to October": ~snow}
    seasons = {"all year": ~snow} if records.annual else seasons
    return other, {name: sign * (other & at) for name, at in seasons.items() if (other & at).any()}
