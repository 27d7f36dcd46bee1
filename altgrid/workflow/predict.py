"""`altgrid.load_model` and `altgrid.predict`: a trained model, applied to any Dataset."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray

from altgrid.errors import AltgridError
from altgrid.files import locate
from altgrid.forcing.features import row_means
from altgrid.mapping.tiles import series_at, yearly_squares, z_order
from altgrid.model.columns import COORDINATES, NORMAL, Columns, coordinate_columns
from altgrid.model.estimator import with_flags
from altgrid.model.intervals import with_bounds
from altgrid.model.predictor import CLIMATE, PlacePredictor, Predictor
from altgrid.model.stored import Model, read_model
from altgrid.status import Status
from altgrid.store.layout import VARIABLES
from altgrid.store.product import Product, ProductLike
from altgrid.units import in_units
from altgrid.years import describe_years

ModelLike = Model | ProductLike

_FROM_THE_CUBE = "altgrid.cube(run_file, out, annual=True, write=False) gives all that it needs."
# What the default recipe works out once for each place, and not again for each chunk of years.
_OF_PLACE = {"ratio": np.float32, "spread": np.float64, "extrapolation": bool}


def load_model(source: ModelLike) -> Model:
    """The model of a model folder, an output folder or an opened product. Loading runs no code.

    Parameters
    ----------
    source
        An output folder gives the model behind its published product, or else its `model` folder.

    Examples
    --------
    >>> altgrid.load_model("altgrid-demo")  # doctest: +ELLIPSIS
    <altgrid model: SYNTHETIC, default recipe, ... sites, id ...>
    """
    if model := find_model(source):
        return model
    raise AltgridError("That product is physics alone, and has no model. Name a trained one.")


def find_model(source: ModelLike) -> Model | None:
    """None for a product that is physics alone."""
    if isinstance(source, Model):
        return source
    if not isinstance(source, Product | xr.Dataset):
        folder = locate(source)
        if (folder / "model.json").exists() or folder.name == "model":
            return read_model(folder)
        is_built = any((folder / name).exists() for name in ("alt.zarr", "alt.json"))
        if not is_built and (folder / "model" / "model.json").exists():
            return read_model(folder / "model")
    stored = Product.at(source).edition.model
    return read_model(stored) if stored else None


def predict(model: ModelLike, features: xr.Dataset) -> xr.Dataset:
    """Apply a model to annual features, lazily and block by block, with the code that `build` uses.

    Parameters
    ----------
    model
        A model, or anything that `load_model` takes.
    features
        The model's features, each with a `units` attribute, and the coordinates `lat` and `lon`.
        They may lie on a grid or at points, and in any chunks. Those that change have a `time`
        (or `year`) dimension with one step a year. Where the model needs a long-term mean, it is
        taken over the model's reference years or, if those are absent, from `normal_NAME`. An
        optional `status` is the mask, and an optional `ttop` gives the `degrading` flag.

    Returns
    -------
    A Dataset with the variables of a product.

    Examples
    --------
    >>> run_file = "altgrid-demo/synthetic/altgrid.toml"
    >>> features = altgrid.cube(run_file, "altgrid-demo", annual=True, write=False)
    >>> sorted(altgrid.predict("altgrid-demo", features))
    ['alt', 'alt_lower', 'alt_upper', 'degrading', 'extrapolation', 'status']
    """
    model = load_model(model)
    if model.predictor.carries_state:
        raise AltgridError(
            "The heat recipe carries the ground's state through every month, so annual features "
            "cannot drive it. Use altgrid.build with `model=`, or altgrid.ground_temperature."
        )
    if not isinstance(features, xr.Dataset):
        raise AltgridError(f"`features=` must be an xarray Dataset. {_FROM_THE_CUBE}")
    time = "year" if "year" in features.dims and "time" not in features.dims else "time"
    given = _columns(model, features, time)
    given = given.unify_chunks()
    given = given.chunk({dim: given.chunksizes.get(dim, -1) for dim in given.dims})
    if isinstance(model.predictor, PlacePredictor):
        steady = given.drop_dims(time, errors="ignore")
        given = given.merge(_map_cells(model.predictor.of_place, steady, time, _OF_PLACE))
    names = [*model.variables, "status", *(["degrading"] if "ttop" in given else [])]
    dtypes = {name: VARIABLES[name].dtype for name in names}
    found = _map_cells(partial(_estimate, model.predictor), given, time, dtypes)
    result = xr.Dataset(found.data_vars, features.coords)
    result = result.drop_dims(set(result.dims) - set(found.dims))
    synthetic = model.summary["synthetic"] or features.attrs.get("synthetic") == "true"
    for name in names:
        result[name].attrs = dict(VARIABLES[name].attrs)
    return result.assign_attrs(
        summary=f"Annual active-layer thickness from {model.method}.",
        model=model.id,
        synthetic=str(synthetic).lower(),
    )


def _columns(model: Model, features: xr.Dataset, time: str) -> xr.Dataset:
    """What the model reads, in the units of its training."""
    years = _years(features, time)
    dated = [n for n, axis in features.coords.items() if n in ("time", "year") or _is_dates(axis)]
    is_cut_from_a_series = bool(dated) and not years

    def variable(name: str, units: str | None) -> xr.DataArray:
        if name not in features.variables:
            raise AltgridError(f"The model needs {name}, which `features=` lacks. {_FROM_THE_CUBE}")
        array = xr.DataArray(features[name].variable.to_base_variable())
        return in_units(array, units, name) if units else array

    def normal(name: str) -> xr.DataArray:
        units, reference = model.summary["features"][name], model.reference
        wanted = describe_years(reference)
        if name in features and time in features[name].dims:
            if set(reference) <= set(years):
                steps = [years.index(year) for year in reference]
                return _mean(variable(name, units).isel({time: steps}), time)
        elif NORMAL + name not in features and not (is_cut_from_a_series and _varies(model, name)):
            return variable(name, units)
        if (
            NORMAL + name in features
            and features[NORMAL + name].attrs.get("years", wanted) == wanted
        ):
            return variable(NORMAL + name, units)
        raise AltgridError(
            f"The model needs the mean of {name} over {wanted}. Give `features=` those years, or "
            f"that mean as {NORMAL}{name}. {_FROM_THE_CUBE}"
        )

    found = {
        name: variable(name, model.summary["features"][name])
        for name in model.predictor.annual_features
    }
    found |= {NORMAL + name: normal(name) for name in model.predictor.normal_features}
    for short, long in (("lat", "latitude"), ("lon", "longitude")):
        found[f"cell_{short}"] = variable(long if long in features.variables else short, None)
    found |= {n: variable(n, u) for n, u in (("ttop", "degC"), ("status", None)) if n in features}
    return xr.Dataset({name: array.variable for name, array in found.items()})


def _is_dates(axis: xr.DataArray) -> bool:
    return hasattr(axis, "dt") and axis.dtype.kind != "m"


def _varies(model: Model, name: str) -> bool:
    """Whether one year of a feature differs from its normal, as far as training can tell."""
    rows = model.training
    return NORMAL + name in CLIMATE or not np.allclose(rows[name], rows[NORMAL + name])


def _years(features: xr.Dataset, time: str) -> list[int]:
    if time not in features.dims:
        if dim := next((dim for dim in features.dims if _is_dates(features[dim])), None):
            raise AltgridError(
                f"`features=` has its dates along {dim}. Call that dimension time, as with "
                f'features.rename({dim}="time").'
            )
        return []
    axis = features[time]
    years = (axis.dt.year if axis.dtype.kind in "MO" else axis).values.tolist()
    if len(set(years)) < len(years):
        raise AltgridError(f"`features=` has several steps in a year, not one. {_FROM_THE_CUBE}")
    return years


def _mean(array: xr.DataArray, time: str) -> xr.DataArray:
    def block(values: NDArray) -> NDArray:
        rows = np.array(values, np.float32, order="C").reshape(-1, values.shape[-1])
        return row_means(rows).reshape(values.shape[:-1])

    whole = array.chunk({time: -1})
    options = {"input_core_dims": [[time]], "output_dtypes": [np.float32]}
    return xr.apply_ufunc(block, whole, dask="parallelized", **options)  # type: ignore[arg-type]


def _estimate(predictor: Predictor, columns: Columns) -> dict[str, NDArray]:
    if isinstance(predictor, PlacePredictor):
        found = predictor.of_years({name: columns[name] for name in _OF_PLACE}, columns)
    else:
        found = predictor.estimate(columns)
    return with_bounds(with_flags(found, columns.get("ttop")))


def _map_cells(
    function: Callable, given: xr.Dataset, time: str, dtypes: Mapping[str, DTypeLike]
) -> xr.Dataset:
    """Lazily, the variables that `function` makes of each chunk's columns at its mapped cells."""
    if not given.dims:  # xarray maps no blocks over a single value.
        return _map_cells(function, given.expand_dims("cell").chunk(), time, dtypes).squeeze("cell")
    dims = sorted(given.dims, key=lambda dim: dim != time)
    shape, chunks = [given.sizes[d] for d in dims], [given.chunksizes[d] for d in dims]
    empty = {
        name: (dims, da.empty(shape, dtype=kind, chunks=chunks)) for name, kind in dtypes.items()
    }
    return given.map_blocks(_map_block, (function, dims, time, dtypes), template=xr.Dataset(empty))


def _map_block(
    block: xr.Dataset, function: Callable, dims: list[Hashable], time: str, dtypes: dict
) -> xr.Dataset:
    space = {dim: block.sizes[dim] for dim in dims if dim != time}

    def by_year(array: xr.Variable) -> NDArray:
        steps = array.sizes.get(time, 1)
        return array.set_dims({time: steps, **space}).values.reshape(steps, -1)

    given = {str(name): by_year(array) for name, array in block.variables.items()}
    years, cells = block.sizes.get(time, 1), given["cell_lat"].shape[1]
    mask = given.pop("status", np.full((1, cells), Status.ESTIMATED, np.uint8))
    mapped = np.flatnonzero((mask == Status.ESTIMATED).any(axis=0))
    mapped = mapped[_by_neighbours(*(given[name][0, mapped] for name in COORDINATES))]
    columns = coordinate_columns(*(given.pop(name)[0, mapped] for name in COORDINATES))
    for name, values in given.items():
        columns[name] = series_at(np.asarray(values, _OF_PLACE.get(name, "f4")), mapped)
    estimated, found = function(columns), {}
    for name, dtype in dtypes.items():
        blank = mask if name == "status" else VARIABLES[name].blank if name in VARIABLES else 0
        first, whole = np.full(mask.shape, blank, dtype)[0], np.empty((years, cells), dtype)
        values = np.broadcast_to(estimated[name], (len(mapped), years))
        for year, square in enumerate(yearly_squares(first, mapped, values)):
            whole[year] = square
        if len(mask) > 1:
            np.copyto(whole, blank, "unsafe", mask != Status.ESTIMATED)
        found[name] = (dims, whole.reshape([block.sizes[dim] for dim in dims]))
    return xr.Dataset(found)


def _by_neighbours(lat: NDArray, lon: NDArray) -> NDArray:
    """Z order of squares of about 1 km. The trees are fastest on cells that are alike."""
    down, across = (np.nan_to_num(x * 128).astype(np.int64).astype("<u2") for x in (lat, lon))
    return z_order(down, across)
