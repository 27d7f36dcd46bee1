"""The run file of the synthetic inputs, written to be read and copied."""

from altgrid.synthetic.maps import DEPTHS
from altgrid.synthetic.world import LABEL, Bounds


def run_file_text(bounds: Bounds, years: range) -> str:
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
