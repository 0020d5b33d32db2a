"""The compiled forest, beside scikit-learn's trees."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from terracal.models.forest import Forest


def table(seed, rows=120, columns=6):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    X[:, 1] = X[:, 1].round()  # many rows share a value
    return X, X[:, 0] ** 2 + X[:, 1] + 0.3 * random.normal(size=rows)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("leaf", [1, 2, 7])
def test_a_tree_divides_its_rows_as_scikit_learns_does(seed, leaf):
    X, y = table(seed)
    ours = Forest(1, leaf=leaf, seed=seed).fit_unchecked(X, y)
    ((bag, _),) = ours.bags(np.ones(len(y)))
    theirs = DecisionTreeRegressor(min_samples_leaf=leaf).fit(X, y, sample_weight=bag)
    # Other rows may differ, where two columns divide a small node alike.
    np.testing.assert_allclose(ours.predict_unchecked(X[bag > 0]), theirs.predict(X[bag > 0]))


@pytest.mark.parametrize("classify", [False, True])
def test_out_of_bag_and_new_rows_agree_with_scikit_learns_trees(classify):
    X, y = table(0)
    X, new = X[:, :1], np.linspace(-3, 3, 50)[:, None]  # one column leaves no ties between columns
    y = 2 * np.digitize(y, [0, 1.5]) if classify else y
    ours = Forest(25, leaf=9, classify=classify).fit_unchecked(X, y)
    bags = [bag for bag, _ in ours.bags(np.ones(len(y)))]
    kind = DecisionTreeClassifier if classify else DecisionTreeRegressor
    trees = [kind(min_samples_leaf=9).fit(X, y, sample_weight=bag) for bag in bags]

    def each(rows):
        found = [tree.predict_proba(rows) if classify else tree.predict(rows) for tree in trees]
        return np.reshape(found, (len(trees), len(rows), -1))

    unseen = (np.array(bags) == 0)[..., None]
    np.testing.assert_allclose(ours.outputs(new), each(new).mean(axis=0), atol=1e-12)
    (found,) = ours.out_of_bag(X, [25])
    np.testing.assert_allclose(found, (each(X) * unseen).sum(0) / unseen.sum(0), atol=1e-12)


@pytest.mark.parametrize("features", [0.17, 0.5])
def test_a_share_of_the_columns_is_as_accurate_as_in_scikit_learn(features):
    (X, y), (new, truth) = table(1, 200), table(2, 1000)
    ours = Forest(300, features).fit_unchecked(X, y).predict_unchecked(new)
    theirs = (
        RandomForestRegressor(300, max_features=features, random_state=0).fit(X, y).predict(new)
    )
    assert np.std(ours - truth) == pytest.approx(np.std(theirs - truth), rel=0.04)


def test_the_columns_units_change_nothing():
    X, y = table(3)
    units = 2.0 ** np.arange(-9, 9, 3)
    found, expected = (Forest(20, 0.5).fit_unchecked(z, y).outputs(z) for z in (X * units, X))
    np.testing.assert_array_equal(found, expected)


def test_a_weight_is_a_rows_chance():
    weights = np.array([0, 1, 3, 0, 4, 0], float)
    drawn = np.mean([bag for bag, _ in Forest(2000).bags(weights)], axis=0)
    np.testing.assert_allclose(drawn, 6 * weights / 8, rtol=0.06)


def test_nothing_to_learn_gives_the_mean_and_a_gap_gives_no_value():
    X, y = table(4)
    assert Forest(5).fit_unchecked(X, 0 * y + 2).predict_unchecked(X) == pytest.approx(2)
    assert Forest(5).fit_unchecked(X[:1], y[:1]).predict_unchecked(X) == pytest.approx(y[0])
    flat = Forest(400).fit_unchecked(0 * X, y)
    assert flat.predict_unchecked(X) == pytest.approx(y.mean(), abs=0.03)
    assert np.isnan(flat.predict_unchecked(np.full((1, 6), np.nan)))


def test_constant_columns_do_not_hide_the_one_that_varies():
    X = np.c_[np.zeros((40, 9)), np.arange(40) % 2]
    found = Forest(10, 0.1).fit_unchecked(X, X[:, -1]).predict_unchecked(X)
    np.testing.assert_array_equal(found, X[:, -1])


def test_a_damaged_tree_reads_no_foreign_memory():
    X, y = table(5)
    model = Forest(2).fit_unchecked(X, y)
    model.nodes_[2][0] = 10**9
    with pytest.raises(IndexError):
        model.outputs(X)
