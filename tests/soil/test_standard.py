"""Every limit of GB 15618-2018, typed a second time, on it and just past it."""

import numpy as np
import pandas as pd
import pytest

from terracal.soil import pollution

# Both ends of each of the four bands of pH.
BANDS = [(3, 5.5), (5.500001, 6.5), (6.500001, 7.5), (7.500001, 10)]
# Screening for paddy, other and orchard; control.
TABLE = {
    "Cd": ("0.3 0.4 0.6 0.8", "0.3 0.3 0.3 0.6", "0.3 0.3 0.3 0.6", "1.5 2 3 4"),
    "Hg": ("0.5 0.5 0.6 1.0", "1.3 1.8 2.4 3.4", "1.3 1.8 2.4 3.4", "2 2.5 4 6"),
    "As": ("30 30 25 20", "40 40 30 25", "40 40 30 25", "200 150 120 100"),
    "Pb": ("80 100 140 240", "70 90 120 170", "70 90 120 170", "400 500 700 1000"),
    "Cr": ("250 250 300 350", "150 150 200 250", "150 150 200 250", "800 850 1000 1300"),
    "Cu": ("50 50 100 100", "50 50 100 100", "150 150 200 200", ""),
    "Ni": ("60 70 100 190", "60 70 100 190", "60 70 100 190", ""),
    "Zn": ("200 200 250 300", "200 200 250 300", "200 200 250 300", ""),
}


@pytest.mark.parametrize("metal", TABLE)
def test_on_each_limit_and_just_past_it(metal):
    *screening, control = TABLE[metal]
    rows = []
    for use, limits in zip(["paddy", "other", "orchard"], screening, strict=True):
        for values, on, past in [
            (limits, "within_screening", "above_screening"),
            (control, "above_screening", "above_control"),
        ]:
            for band, limit in zip(BANDS, map(float, values.split()), strict=False):
                for ph in band:
                    rows += [(use, ph, limit, on), (use, ph, np.nextafter(limit, np.inf), past)]
    if not control:
        rows.append(("other", 7, 1e5, "above_screening"))
    frame = pd.DataFrame(rows, columns=["land_use", "pH", metal, "expected"])
    assert len(frame) == (96 if control else 49)
    assert pollution(frame).table["risk_class"].tolist() == frame["expected"].tolist()


def test_rotation_takes_the_stricter_of_paddy_and_other():
    table = pollution(pd.DataFrame({"Cd": [1], "Hg": [1]}), ph=7, land_use="水旱轮作").table
    assert table[["Cd_screening (mg/kg)", "Hg_screening (mg/kg)"]].values.tolist() == [[0.3, 0.6]]


@pytest.mark.parametrize(
    ("header", "on"),
    [
        ("Pb (%)", 0.007),
        ("铅(g/kg)", 0.07),
        ("lead_ppb", 70_000),
        ("Total Pb (µg/g dw)", 70),
        ("总铅/(mg·kg-1)", 70),
        ("铅含量（微克/千克）", 70_000),
    ],
)
def test_a_limit_in_another_unit_is_still_on_the_limit(header, on):
    table = pollution(pd.DataFrame({header: [on, on * 1.000001]}), ph=5).table
    assert table["risk_class"].tolist() == ["within_screening", "above_screening"]
