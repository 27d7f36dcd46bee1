"""The product's global attributes: ACDD's description, and its provenance."""

import json
from collections.abc import Sequence
from typing import Any

import altgrid
from altgrid.calibration.applied import applied_coefficients
from altgrid.forcing.catalogue import Forcing
from altgrid.store.journal import now, versions
from altgrid.store.layout import FORMAT_VERSION

_MADE_UP = "Made from synthetic inputs: it says nothing of real ground."


def describe(
    forcing: Forcing, years: Sequence[int], summary: str, synthetic: bool = False
) -> dict[str, Any]:
    """The attributes of any gridded output. It may be `synthetic` although its inputs are not."""
    run, product = forcing.run, forcing.run.product
    synthetic |= forcing.is_synthetic
    west, south, east, north = run.grid.bounds
    attrs = {
        "Conventions": "CF-1.11, ACDD-1.3",
        "title": f"SYNTHETIC: {product.title}" if synthetic else product.title,
        "summary": f"{_MADE_UP} {summary}" if synthetic else summary,
        "keywords": "permafrost, active layer, thaw depth, cryosphere",
        "source": f"altgrid {altgrid.__version__}",
        "history": f"{now()} written by altgrid {altgrid.__version__}",
        "date_created": now(),
        "creator_name": product.creator,
        "institution": product.institution,
        "license": product.license,
        "acknowledgement": product.credits,
        "standard_name_vocabulary": "CF Standard Name Table v93",
        "geospatial_lon_min": west,
        "geospatial_lon_max": east,
        "geospatial_lat_min": south,
        "geospatial_lat_max": north,
        "geospatial_lon_resolution": f"{run.grid.step:.8g} degree",
        "geospatial_lat_resolution": f"{run.grid.step:.8g} degree",
        "geospatial_bounds_crs": "EPSG:4326",
        "time_coverage_start": f"{years[0]:04d}-01-01T00:00:00Z",
        "time_coverage_end": f"{years[-1]:04d}-12-31T23:59:59Z",
        "altgrid_format_version": FORMAT_VERSION,
        "synthetic": "true" if synthetic else "false",
    }
    return {name: value for name, value in attrs.items() if value is not None}


def product_attributes(
    forcing: Forcing, years: Sequence[int], edition: str, method: str, model: dict[str, Any] | None
) -> dict[str, Any]:
    run = forcing.run
    provenance = {
        "edition": edition,
        "versions": versions(),
        "inputs": {name: layer.provenance for name, layer in forcing.layers.items()},
        "coefficients": applied_coefficients(run, dict(forcing.layers)),
        "settings": forcing.settings,
        "mask": {
            name: area.model_dump(exclude_defaults=True) | {"path": area.path.rsplit("/")[-1]}
            for name, area in run.mask.areas.items()
        }
        | {"ttop_reference_years": run.mask.reference_years},
        "model": model,
    }
    summary = f"Annual active-layer thickness from {method}."
    attrs = describe(forcing, years, summary, bool(model and model["synthetic"]))
    return attrs | {
        "id": edition,
        "time_coverage_resolution": "P1Y",
        "calibration": "trained" if model else "uncalibrated",
        "provenance": json.dumps(provenance, ensure_ascii=False),
    }
