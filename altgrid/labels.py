"""Words that must be the same wherever a result shows."""

import re

SYNTHETIC = "SYNTHETIC DATA: no claim about real ground"

_NAMES = {
    "alt_lower": "lower bound",
    "alt_upper": "upper bound",
    "cell_lat": "latitude",
    "cell_lon": "longitude",
    "degrading": "too warm to sustain permafrost",
    "not_degrading": "sustains permafrost",
    "permafrost_not_sustained": "too warm to sustain permafrost",
    "not_extrapolated": "not extrapolated",
    "no_class": "no permafrost",
    "sen_slope": "Sen's slope",
    "stefan": "Stefan's depth",
}
_WORDS = {
    "ddf": "freezing degree days", "ddt": "thawing degree days", "normal": "long-term",
    "magt": "ground temperature", "max": "maximum", "min": "minimum", "r2": "R²",
    "stefan": "Stefan", "kudryavtsev": "Kudryavtsev", "pearson": "Pearson", "catboost": "CatBoost",
    **{word: word.upper() for word in ("alt", "mae", "mape", "ndvi", "rmse", "shap", "ttop")},
    "km2": "(km²)", "sd": "SD",
}  # fmt: skip
_UNITS = {
    "1": "", "degC": "°C", "K day": "°C days", "m year-1": "m a year", "K year-1": "°C a year",
    "m3 m-3": "m³/m³",
}  # fmt: skip
_UNCHANGING = {
    "clay", "sand", "silt", "organic_carbon", "bulk_density", "elevation", "slope", "roughness",
    "relative_height",
}  # fmt: skip


def in_words(name: str) -> str:
    """The name of a variable, feature or column as a reader would say it.

    >>> in_words("normal_ddf"), in_words("ndvi_max")
    ('long-term freezing degree days', 'NDVI maximum')
    >>> in_words("soil_carbon_0_5cm")
    'soil carbon 0–5cm'
    """
    if name.removeprefix("normal_") in _UNCHANGING:
        name = name.removeprefix("normal_")
    name = re.sub(r"(?<=\d)_(?=\d)", "–", name)  # A range, as of depths.
    return _NAMES.get(name) or " ".join(_WORDS.get(word, word) for word in name.split("_"))


def capitalised(text: str) -> str:
    """With a capital first letter, and the other capitals kept."""
    return text[:1].upper() + text[1:]


def units_in_words(units: str) -> str:
    """CF's units as they are printed. A plain number has none."""
    return _UNITS.get(units, units)
