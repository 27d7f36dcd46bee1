"""Made-up inputs in the providers' layouts, for the demo, tests and benchmarks.

They say nothing about real ground, and every file is labelled as synthetic.
"""

from altgrid.errors import AltgridError
from altgrid.files import Location, PathLike, locate, write_bytes
from altgrid.ownership import own_folder
from altgrid.synthetic.climate import write_era5_land, write_terraclimate
from altgrid.synthetic.maps import write_maps, write_soilgrids
from altgrid.synthetic.observations import write_observations
from altgrid.synthetic.run_file import run_file_text
from altgrid.synthetic.world import LABEL, Bounds, World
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
    write_bytes(run_file, run_file_text(bounds, span).encode())
    write_bytes(label, description.encode())  # Last, so that it vouches for the rest.
    return run_file
