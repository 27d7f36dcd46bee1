"""Made-up inputs in the providers' layouts, for the demo, tests and benchmarks.

They say nothing about real ground, and every file is labelled as synthetic.
"""

from altgrid.errors import AltgridError
from altgrid.files import Location, PathLike, locate, write_bytes
from altgrid.grid import Bounds
from altgrid.ownership import own_folder
from altgrid.synthetic.climate import write_era5_land, write_terraclimate
from altgrid.synthetic.maps import DEPTHS, write_maps, write_soilgrids
from altgrid.synthetic.observations import write_observations
from altgrid.synthetic.world import LABEL, World
from altgrid.years import Years, parse_years

DEMO_BOUNDS = (90.0, 33.0, 94.0, 36.0)


def write_inputs(
    folder: PathLike,
    bounds: Bounds = DEMO_BOUNDS,
    years: Years = (1958, 2022),
    *,
    sites: int = 240,
    seed: int = 0,
) -> Location:
    """Write the paper's whole set of inputs to a local folder, and return their run file.

    A fifth of the `sites` are boreholes with yearly values. The inputs reach a year beyond
    `years` on each side, for the winters. A folder that already holds these inputs is left as
    it is, with any edits to its run file.
    """
    root, span = own_folder(locate(folder)), parse_years(years)
    run_file, label = root / "altgrid.toml", root / "README.txt"
    description = (
        f"{LABEL}.\n"
        f"bounds {list(map(float, bounds))}, years {span[0]}-{span[-1]}, "
        f"{sites} sites, seed {seed}\n"
    )
    if label.exists() and label.read_text() != description:
        raise AltgridError(f"{root} holds other synthetic inputs. Choose another folder.")
    if label.exists() and run_file.exists():
        return run_file
    world, data = World(bounds, seed), root / "data"
    wider = range(span.start - 1, span.stop + 1)
    write_terraclimate(world, wider, data / "terraclimate")
    write_era5_land(world, wider, data / "era5-land")
    write_soilgrids(world, data / "soilgrids")
    write_maps(world, data)
    write_observations(world, span, sites, data)
    write_bytes(run_file, _run_file_text(bounds, span).encode())
    write_bytes(label, description.encode())  # Last, so that it vouches for the rest.
    return run_file


def _run_file_text(bounds: Bounds, years: range) -> str:
    carbon = "\n".join(
        f'soil_carbon_{depth.replace("-", "_")}cm = "data/soilgrids/soc_{depth}cm_mean_5000.tif"'
        for depth in DEPTHS
    )
    return f"""\
# {LABEL}.
# Paths are relative to this file.

observations = ["data/boreholes.csv", "data/surveys.csv"]

[grid]
bounds = {list(map(float, bounds))}  # west, south, east, north
cells_per_degree = 120
years = [{years[0]}, {years[-1]}]

[inputs]
tmax = "data/terraclimate/TerraClimate_tmax_*.nc"
tmin = "data/terraclimate/TerraClimate_tmin_*.nc"
ppt = "data/terraclimate/TerraClimate_ppt_*.nc"
skin_temperature = "data/era5-land/skt_*.nc"
total_precipitation = "data/era5-land/tp_*.nc"
snow_depth = "data/era5-land/sde_*.nc"
deep_soil_water = "data/era5-land/swvl4_*.nc"
net_solar_radiation = "data/era5-land/ssr_*.nc"
leaf_area_low = "data/era5-land/lai_lv_*.nc"
leaf_area_high = "data/era5-land/lai_hv_*.nc"
{carbon}
elevation = "data/elevation.tif"

[surface_temperature]  # °C
terms = {{ tmax = 0.40805, tmin = 0.59082, skin_temperature = -0.05061 }}
intercept = 5.69114

[precipitation]  # mm a month
terms = {{ ppt = 0.75917, total_precipitation = 2.24701 }}
term_units = {{ total_precipitation = "mm/day" }}
intercept = 2.75269

[soil]
map = "data/soil_orders.tif"
classes = {{ 1 = "Gelisols", 2 = "Aridisols", 3 = "Mollisols", 4 = "Inceptisols", 5 = "Entisols" }}

[mask]
permafrost = {{ path = "data/Perma_Distr_map.tif", values = [1] }}

[model]
folds = 3  # Fewer than usual, to be quick.

[product]
title = "Active-layer thickness of an invented plateau"
synthetic = true
"""
