import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from terracal.errors import InputError
from terracal.water import cdom_absorption, chlorophyll_a

ABSORBANCES = {"a664": 0.20, "a647": 0.08, "a630": 0.05, "a750": 0.01}
VOLUMES = {"extract_ml": 10, "filtered_l": 0.5, "path_cm": 1}


def test_chlorophyll_matches_the_worked_example():
    assert chlorophyll_a(**ABSORBANCES, **VOLUMES) == pytest.approx(42.81)


@given(st.floats(0, 1), st.floats(0.1, 10))
def test_chlorophyll_depends_on_neither_turbidity_nor_the_cell(turbidity, path):
    read = {name: value * path + turbidity for name, value in ABSORBANCES.items()}
    assert chlorophyll_a(**read, **VOLUMES | {"path_cm": path}) == pytest.approx(42.81)


def test_cdom_matches_the_worked_example_and_keeps_gaps():
    np.testing.assert_allclose(cdom_absorption([0.02, np.nan], path_cm=5), [0.921034, np.nan], 1e-6)
    assert cdom_absorption(0.043, path_cm=10, baseline=0.003) == pytest.approx(0.921034)


@pytest.mark.parametrize("name", VOLUMES)
def test_an_empty_volume_or_path_is_refused(name):
    with pytest.raises(InputError, match=f"{name} must be a finite number above 0, not 0"):
        chlorophyll_a(**ABSORBANCES, **VOLUMES | {name: [1, 0]})
