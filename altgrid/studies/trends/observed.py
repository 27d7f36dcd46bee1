"""The trends measured at sites, beside the modelled ones for the same sites and years."""

from typing import Any

import numpy as np
import pandas as pd

from altgrid.model.scores import FEWEST_BOREHOLE_YEARS, site_slopes
from altgrid.store.points import values_at
from altgrid.store.product import Product

FEWEST_SITE_YEARS = 5


def borehole_trends(product: Product) -> dict[str, Any] | None:
    """At the model's own boreholes, by models that had not seen them. In m a year."""
    if product.training is None:
        return None
    names = {
        "alt": "observed",
        "held_out_site": "modelled_sites_held_out",
        "held_out_block": "modelled_blocks_held_out",
    }
    rows = product.training.rename(columns=names).dropna(axis=1, how="all")
    columns = [name for name in names.values() if name in rows]
    slopes = site_slopes(rows, columns, FEWEST_BOREHOLE_YEARS)
    if slopes.empty:
        return None
    return {"sites": len(slopes)} | dict.fromkeys(names.values()) | slopes[columns].mean().to_dict()


def observed_trends(product: Product, table: dict[str, Any]) -> dict[str, Any]:
    """At the sites of another table, by the product itself. In m a year."""
    rows = pd.DataFrame(table["rows"]).rename(columns={"alt": "observed"})
    sites = rows.groupby(["site", "lat", "lon"]).ngroups
    rows = rows[rows.first_year.isin(product.years)]
    series = values_at(product, rows.lat.to_numpy(), rows.lon.to_numpy())["alt"]
    modelled = series[np.arange(len(rows)), np.searchsorted(product.years, rows.first_year)]
    columns = ["observed", "modelled"]
    slopes = site_slopes(rows.assign(modelled=modelled), columns, FEWEST_SITE_YEARS)
    return {
        "name": table["name"],
        "sites": len(slopes),
        "sites_left_out": sites - len(slopes),
        **{name: float(slopes[name].mean()) if len(slopes) else None for name in columns},
        "by_site": slopes.to_dict("records"),
    }
