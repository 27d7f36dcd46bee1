"""A gridded product scored against the panel's measurements."""

import numpy as np
import pandas as pd

from altgrid.store.points import series_table, values_at
from altgrid.store.product import Product
from altgrid.studies.comparison import km_to_training, training_reach
from altgrid.studies.panel.records import PanelRecords, site_key
from altgrid.studies.panel.study import PanelStudy

HELD_OUT = "Held out in the map's own validation"


def score_map(study: PanelStudy, product: Product) -> None:
    """Add the map's tables, its scores over all sites and notes on them to the study."""
    places = study.records.sites[["lat", "lon"]].dropna().rename_axis("name").reset_index()
    tables, reach = {}, training_reach(product.grid)
    if len(places):
        values = values_at(product, places["lat"].to_numpy(), places["lon"].to_numpy())
        series = series_table(places, product.dataset, values)
        tables = map_tables(study.records, series, product.training, reach)
    if not tables:
        study.summary["notes"]["map"] = [
            "Not scored: it has no estimate for any measured site and year. The sites need "
            "coordinates inside the mapped area, and the map needs the measured years."
        ]
        return
    study.tables |= tables
    sites, scores = tables["map_sites"], tables["map_scores"].set_index("group")
    overall = scores.astype(object).where(scores.notna(), None).to_dict("index")
    trained, notes = sites["site"][sites["in_training"]].tolist(), []
    held_out = overall.get(HELD_OUT, {})
    study.summary["map"] = overall["All sites"] | {
        "held_out_rmse": held_out.get("rmse"),
        "held_out_sites": held_out.get("sites"),
        "training_sites": trained,
    }
    if trained:
        notes.append(
            f"{len(trained)} of the {len(sites)} sites were in the map's training data, by name or "
            f"within {round(reach, 1):g} km. Its scores at those sites are optimistic."
        )
    for status, names in sites[sites["n"] == 0].groupby("status")["site"]:
        reason = "no year in common" if status == "estimated" else status.replace("_", " ")
        notes.append(f"Not scored ({reason}): {', '.join(names)}.")
    if notes:
        study.summary["notes"]["map"] = notes


def training_sites(
    sites: pd.DataFrame, training: pd.DataFrame | None, reach: float
) -> pd.DataFrame:
    """Whether each site was trained on: under its own name, or within `reach` km."""
    if training is None:
        return pd.DataFrame({"in_training": False, "nearest_training_km": np.nan}, sites.index)
    distance = km_to_training(sites, training).reindex(sites.index)
    named = site_key(sites.index).isin(site_key(training["site"]))
    return pd.DataFrame(
        {"in_training": named | (distance <= reach), "nearest_training_km": distance}
    )


def map_tables(
    records: PanelRecords, series: pd.DataFrame, training: pd.DataFrame | None, reach: float
) -> dict[str, pd.DataFrame]:
    """`series` has name, year, alt, status and, from a trained map, alt_lower and alt_upper.

    The result is empty if the map has no estimate for any measurement.
    """
    measured = pd.DataFrame(records.alt, records.sites.index.rename("site"), records.years)
    pairs = measured.rename_axis(columns="year").stack().dropna().rename("alt").reset_index()
    names = {"name": "site", "alt": "mapped", "alt_lower": "lower", "alt_upper": "upper"}
    cells = series.rename(columns=names).reindex(columns=[*names.values(), "year"])
    cells = cells.astype(dict.fromkeys(["mapped", "lower", "upper"], float))
    sites = training_sites(records.sites, training, reach).rename_axis("site")
    pairs = pairs.merge(cells.dropna(subset="mapped")).join(sites["in_training"], on="site")
    if pairs.empty:
        return {}
    groups = {
        "All sites": pairs,
        "In the training data": pairs[pairs["in_training"]],
        "Not in the training data": pairs[~pairs["in_training"]],
    }
    if training is not None and len(unseen := _held_out(pairs, training)):
        groups[HELD_OUT] = unseen
    overall = pd.DataFrame({name: _sums(group).sum() for name, group in groups.items()}).T
    sites["status"] = series.groupby("name")["status"].first().astype(str)
    return {
        "map_scores": _scores(overall).rename_axis("group").reset_index(),
        "map_sites": sites.join(_scores(_sums(pairs)).drop(columns="sites"))
        .fillna({"status": "no_coordinates", "n": 0})
        .astype({"n": int})
        .reset_index(),
        "map_pairs": pairs,
    }


def _held_out(pairs: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """The pairs for which the map's own validation has a prediction, with that in its place."""
    yearly = training[training["first_year"] == training["last_year"]]
    predicted = yearly.groupby([site_key(yearly["site"]), "first_year"])["held_out_site"].mean()
    wanted = pd.MultiIndex.from_arrays([site_key(pairs["site"]), pairs["year"]])
    unseen = pairs.assign(mapped=predicted.reindex(wanted).to_numpy(), lower=np.nan, upper=np.nan)
    return unseen.dropna(subset="mapped")


def _sums(pairs: pd.DataFrame) -> pd.DataFrame:
    """Each site's share of the scores. Trends are slopes within sites, pooled."""
    error = pairs["mapped"] - pairs["alt"]
    elapsed = pairs["year"] - pairs.groupby("site")["year"].transform("mean")
    terms = {
        "n": 1,
        "error": error,
        "squared": error**2,
        "spread": elapsed**2,
        "measured": elapsed * pairs["alt"],
        "mapped": elapsed * pairs["mapped"],
        "intervals": pairs["lower"].notna(),
        "inside": pairs["alt"].between(pairs["lower"], pairs["upper"]),
    }
    return pd.DataFrame(terms).groupby(pairs["site"]).sum().assign(sites=1)


def _scores(sums: pd.DataFrame) -> pd.DataFrame:
    spread = sums["spread"].where(sums["spread"] > 0)
    return (
        sums[["sites", "n"]]
        .astype(int)
        .assign(
            bias=sums["error"] / sums["n"],
            rmse=np.sqrt(sums["squared"] / sums["n"]),
            measured_trend=sums["measured"] / spread,
            mapped_trend=sums["mapped"] / spread,
            coverage=sums["inside"] / sums["intervals"],
        )
    )
