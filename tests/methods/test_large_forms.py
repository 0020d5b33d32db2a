"""The forms that methods take on large data, tried at a size where the answer is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import simulated_spectra
from sklearn.svm import SVR
from tuning import first_rows, tune

from terracal.arrays import sample_rows
from terracal.models import Split, forest, local_pls
from terracal.models._target import NumberCoder, predict_numbers
from terracal.transforms import UnusableRowsError
from terracal.transforms.chains import fitting
from terracal.transforms.chains.fitting import fit_steps, fit_steps_by_blocks
from terracal.transforms.chains.steps import parse_chain

SPLIT = first_rows(90, 120)
QUICK = {"rf": {"trees": 12}, "ann": {"epochs": 15}}


@pytest.fixture(scope="module")
def data():
    frame = simulated_spectra(120, 20)
    X = frame.iloc[:, 2:].to_numpy()
    return X / X.mean(axis=1, keepdims=True), frame["y"].to_numpy()


@given(st.integers(1, 500), st.integers(1, 500))
def test_sampled_rows_are_distinct_and_span_the_file(count, most):
    rows = sample_rows(count, most)
    assert len(set(rows)) == len(rows) == min(count, most)
    assert np.diff(np.r_[-1, rows, count]).max() <= 2 * np.ceil(count / most)


@pytest.mark.parametrize("count", [3999, 4000, 6000])
def test_a_sample_has_both_depths_of_a_file_that_alternates_them(count):
    assert 0.45 < np.mean(sample_rows(count, 2000) % 2) < 0.55


@pytest.mark.parametrize("model", ["pls", "gp", "krr", "svr", "rf", "ann"])
def test_trials_on_a_sample_choose_what_all_rows_then_fit(data, model):
    X, y = data
    options = {"trials": 3, **QUICK.get(model, {})}
    outcome = tune(model, X, y, SPLIT, search_rows=31, **options)
    sample = sample_rows(90, 31)
    alone = tune(model, X, y, Split(sample, SPLIT.test, SPLIT.folds[sample], 1), **options)
    assert outcome.params == alone.params
    stated = {k: v for k, v in outcome.params.items() if k != "target_transform" and v != "auto"}
    expected = tune(model, X, y, SPLIT, transforms=["none"], **stated)
    np.testing.assert_allclose(outcome.inner, expected.inner)
    np.testing.assert_allclose(outcome.test, expected.test)


def test_a_sample_within_one_fold_is_not_searched(data):
    folds = np.zeros(90, int)
    folds[np.setdiff1d(SPLIT.train, sample_rows(90, 10))[:20]] = 1
    split = Split(SPLIT.train, SPLIT.test, folds, 1)
    found, expected = (tune("gp", *data, split, search_rows=most) for most in (10, None))
    np.testing.assert_array_equal(found.test, expected.test)


def test_linear_svr_on_some_rows_is_libsvms_and_predicts_no_row_from_its_own_fold(data):
    X, y = data
    outcome = tune("svr", X, y, SPLIT, c=3.0, kernel="linear", rows=10)
    coder, kept = NumberCoder(rounded=True).fit(y[:90]), sample_rows(90, 40)

    def libsvm(rows, queries):
        model = SVR(C=3, kernel="linear").fit(X[rows], coder.encode(y[rows]))
        return coder.decode(model.predict(X[queries]))

    np.testing.assert_allclose(outcome.test, libsvm(kept, SPLIT.test), atol=1e-9)
    for fold in range(5):
        held = np.flatnonzero(SPLIT.folds == fold)
        expected = libsvm(np.setdiff1d(kept, held), held)
        np.testing.assert_allclose(outcome.inner[held], expected, atol=0.01 * y.std())


@pytest.mark.parametrize("epsilon", [0.1, 1e3], ids=["usual", "no support vector"])
def test_svr_predicts_by_blas_what_libsvm_does(data, epsilon):
    X, y = data[0] + 100, data[1]
    model = SVR(C=10, gamma=3.0, epsilon=epsilon).fit(X[:90], y[:90])
    np.testing.assert_allclose(predict_numbers(model, X), model.predict(X), atol=1e-7)


def test_trees_draw_fewer_rows_than_a_large_table_has(data, monkeypatch):
    X, y = data
    monkeypatch.setattr(forest, "_SEARCH_ROWS", 10)
    monkeypatch.setattr(forest, "_TREE_VALUES", 45 * 20)
    outcome = tune("rf", X, y, SPLIT, trees=20, features=0.5, leaf=1)
    coder = NumberCoder(rounded=True).fit(y[:90])
    expected = forest.Forest(20, 0.5, sample=0.5, seed=1).fit_unchecked(
        X[:90], coder.encode(y[:90])
    )
    assert {bag.sum() for bag, _ in expected.bags(np.ones(90))} == {45}
    np.testing.assert_allclose(outcome.test, coder.predict(expected, X[90:]))


def test_local_pls_is_the_same_without_a_shared_gram_matrix(data, monkeypatch):
    expected = tune("local_pls", *data, SPLIT)
    monkeypatch.setattr(local_pls, "_SHARED_GRAM_ROWS", 0)
    monkeypatch.setattr(local_pls, "_QUERY_BLOCK", 1)
    found = tune("local_pls", *data, SPLIT)
    np.testing.assert_allclose(found.inner, expected.inner, atol=1e-6)
    np.testing.assert_allclose(found.test, expected.test, atol=1e-6)


def test_transforming_by_blocks_changes_no_value_and_no_row_number(data, monkeypatch):
    monkeypatch.setattr(fitting, "_BLOCK_VALUES", 200)
    X, chain = data[0].copy(), parse_chain("sg+abs+fd+snv+bin(bands=7)")
    expected = fit_steps(chain.build(None), X)
    np.testing.assert_allclose(fit_steps_by_blocks(chain.build(None), X), expected, atol=1e-12)
    X[[50, 101]] = -1
    with pytest.raises(UnusableRowsError) as caught:
        fit_steps_by_blocks(chain.build(None), X)
    assert caught.value.rows == [50, 101]
