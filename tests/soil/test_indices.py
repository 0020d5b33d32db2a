import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from terracal.soil import indices, pollution

BACKGROUNDS = {"Cd": 0.1, "Pb": 20, "Fe": 30_000}


def test_every_index_matches_arithmetic_done_apart():
    frame = pd.DataFrame({"Cd": [1.2], "Pb": [60], "Fe (%)": [1.5]})
    row = pollution(frame, ph=7, backgrounds=BACKGROUNDS, reference="iron").table.iloc[0]
    expected = {
        "Cd_index": (4, "moderate"),
        "Pb_index": (0.5, "clean"),
        "nemerow": (3.2451887, "heavy"),  # √((2.25² + 4²) / 2)
        "Cd_igeo": (3, "moderate_to_heavy"),
        "Pb_igeo": (1, "slight"),
        "Cd_enrichment": (24, "very_high"),
        "Pb_enrichment": (6, "significant"),
        "Cd_hakanson": (360, "very_high"),
        "Pb_hakanson": (15, "low"),
        "hakanson": (375, "considerable"),
    }
    for name, (value, label) in expected.items():
        assert (row[name], row[f"{name}_class"]) == (pytest.approx(value), label)


def test_toxic_factors():
    factors = {"Hg": 40, "Cd": 30, "As": 10, "Pb": 5, "Cu": 5, "Ni": 5, "Cr": 2, "Zn": 1}
    ones = dict.fromkeys(factors, 1.0)
    row = pollution(pd.DataFrame([ones]), ph=7, backgrounds=ones).table.iloc[0]
    assert {name: row[f"{name}_hakanson"] for name in factors} == factors


@pytest.mark.parametrize(
    ("scale", "boundaries"),
    [
        (indices.SINGLE_FACTOR, [1, 3, 6.7]),
        (indices.NEMEROW, [0.7, 1, 2, 3]),
        (indices.GEOACCUMULATION, [0, 1, 2, 3, 4, 5]),
        (indices.ENRICHMENT, [2, 5, 20, 40]),
        (indices.RISK_FACTOR, [40, 80, 160, 320]),
        (indices.RISK_INDEX, [150, 300, 600]),
    ],
)
def test_on_each_boundary_and_just_past_it(scale, boundaries):
    on = np.array(boundaries, dtype=float)
    assert list(scale.classes(on)) == list(scale.names[:-1])
    assert list(scale.classes(on + 1e-8)) == list(scale.names[1:])


def test_rounding_does_not_push_an_index_over_a_boundary():
    assert indices.SINGLE_FACTOR.classes(np.array([(0.1 + 0.2) / 0.1]))[0] == "light"


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=8))
def test_nemerow_lies_between_the_mean_and_the_worst(factors):
    index = indices.nemerow(np.array(factors))
    assert np.mean(factors) - 1e-9 <= index <= max(factors) + 1e-9


@given(st.floats(0.01, 1))
def test_dilution_leaves_enrichment_alone(share):
    assert indices.enrichment(np.array(2 * share), 1, np.array(50 * share), 100) == pytest.approx(4)


def test_zeros_give_no_infinities():
    frame = pd.DataFrame({"Cd": [0], "Pb": [10], "Fe": [0]})
    row = pollution(frame, ph=7, backgrounds=BACKGROUNDS, reference="Fe").table.iloc[0]
    assert row[["Cd_igeo", "Pb_enrichment", "Pb_enrichment_class"]].isna().all()
    assert row["Cd_igeo_class"] == "clean"


def test_hakanson_is_not_summed_over_only_some_metals():
    rating = pollution(pd.DataFrame({"Cd": [9], "Pb": [1]}), ph=7, backgrounds={"Pb": 20})
    assert "hakanson" not in rating.table
    assert "toxic factor for Cd" in rating.notes[0]
