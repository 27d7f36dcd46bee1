import pytest
from hypothesis import given
from hypothesis import strategies as st

from altgrid.sources.units import to_canonical


@pytest.mark.parametrize(
    ("units", "canonical", "of_one"),
    [
        *[(same, same, 1) for same in ("K day", "m", "degC", "W m-2", "1", "percent", "degree")],
        ("deg C", "degC", 1),
        ("degrees_Celsius", "degC", 1),
        ("K", "degC", -272.15),
        ("degC d", "K day", 1),
        ("degree_days", "K day", 1),
        ("cm", "m", 0.01),
        ("0.1 mm", "m", 0.0001),
        ("0.1 K", "degC", -273.05),
        ("0.01 %", "percent", 0.01),
        ("0.1 m/s", "m s-1", 0.1),
        ("1e-3 kg m-2", "kg m-2", 0.001),
        ("m of water equivalent", "m", 1),
        ("m**3 m**-3", "1", 1),
        ("m2/m2", "1", 1),
        ("(0 - 1)", "1", 1),
        ("dg/kg", "percent", 0.01),
        ("cm3/dm3", "percent", 0.1),
        ("cg/cm3", "kg m-3", 10),
        ("g/cm³", "kg m-3", 1000),
        ("W/m^2", "W m-2", 1),
        ("J m**-2/day", "W m-2", 1 / 86400),
        ("MJ m-2 d-1", "W m-2", 1e6 / 86400),
        ("radian", "degree", 57.29578),
        ("hPa", "Pa", 100),
        ("km/h", "m s-1", 1 / 3.6),
        ("mm.hr-1", "mm/day", 24),
        ("W m-1 K-1", "kg m K-1 s-3", 1),
    ],
)
def test_any_quantity(units, canonical, of_one):
    rule = to_canonical(units, "other", "monthly")
    assert (rule.units, rule.scale + rule.offset) == (canonical, pytest.approx(of_one))
    assert to_canonical(canonical, "other", "monthly") == (canonical, 1, 0, False)


@pytest.mark.parametrize(
    ("units", "cadence", "scale", "is_total"),
    [
        ("mm", "monthly", 1, True),
        ("mm/month", "monthly", 1, True),
        ("mm month-1", "normal", 1, True),
        ("kg m-2 month-1", "monthly", 1, True),
        ("m", "daily", 1000, True),
        ("mm/yr", "static", 1, True),
        ("mm d-1", "monthly", 1, False),
        ("mm.hr-1", "monthly", 24, False),
        ("kg m-2 s-1", "monthly", 86400, False),
    ],
)
def test_precipitation(units, cadence, scale, is_total):
    rule = to_canonical(units, "precipitation", cadence)
    assert rule == ("mm/day", pytest.approx(scale), 0, is_total)


def test_geopotential_is_a_height():
    assert to_canonical("m**2 s**-2", "height", "static").scale == pytest.approx(1 / 9.80665)


def test_an_exponent_is_not_the_charge_of_an_electron():
    with pytest.raises(ValueError, match="not understood"):
        to_canonical("1e-3", "other", "monthly")


def test_an_undated_total_is_not_guessed():
    with pytest.raises(ValueError, match="any period"):
        to_canonical("mm", "precipitation", "static")


@given(
    st.lists(st.sampled_from([*"mKC/*-. ()12^%", "degC", "day", "kg", "**"]), max_size=6),
    st.sampled_from(["temperature", "precipitation", "height", "other"]),
)
def test_any_text_is_converted_or_refused(parts, quantity):
    try:
        assert to_canonical("".join(parts), quantity, "monthly").scale > 0
    except ValueError as error:
        assert "unit" in str(error)
