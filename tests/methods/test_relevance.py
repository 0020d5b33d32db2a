"""The Gaussian process that learns its weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import simulated_spectra
from scipy.linalg import null_space
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern
from tuning import first_rows, tune

import terracal
from terracal.models import RelevanceGP
from terracal.models.relevance import _likelihood
from terracal.models.relevance._likelihood import Posterior
from terracal.models.relevance._process import Process

GROUPS = np.arange(30) // 3


def mixed(rows, seed=0):
    """40 noisy bands, of which the 12th and 13th matter; then `depth`, `idle`, `x` and `y`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(1, 0.1, (rows, 40)), columns=np.arange(400, 800, 10))
    frame = frame.rename(columns=str).assign(
        depth=random.uniform(0, 90, rows),
        idle=random.normal(size=rows),
        x=random.uniform(5e5, 5.01e5, rows),
        y=random.uniform(4e6, 4.001e6, rows),
    )
    target = 10 * (frame["510"] + frame["520"]) + frame["depth"] / 30
    return frame, (target + np.sin(frame["x"] / 150) + np.cos(frame["y"] / 150)).to_numpy()


def model(**options):
    return RelevanceGP(**{"covariates": ["depth", "idle"], "place": ["x", "y"]} | options)


@pytest.fixture(scope="module")
def small():
    X, y = mixed(30)
    blocks = RelevanceGP(True, [40, 41], [42, 43], regions=2).blocks(X.to_numpy())
    features = blocks.features(X.to_numpy())
    posterior = Posterior(features, y - y.mean(), GROUPS, blocks.prior())
    points = posterior.start + np.random.default_rng(1).normal(0, 0.7, (2, len(posterior.start)))
    return features, y, posterior, points


def covariance(kernel, features):
    """Without groups and noise, from scikit-learn's kernels."""
    scales = np.repeat((kernel.g * kernel.weights / 2) ** -0.5, features.widths)
    spatial = kernel.place * Matern(kernel.range, nu=0.5)(features.place)
    return Matern(scales, nu=1.5)(features.scores) / kernel.g + spatial


def noise(kernel):
    return kernel.noise * np.eye(30) + kernel.group * (GROUPS[:, None] == GROUPS)


def test_the_cost_is_the_density_of_the_targets_contrasts(small):
    features, y, posterior, points = small
    contrasts = null_space(np.ones((1, 30)))

    def reference(point):
        kernel = posterior.kernel(point)
        matrix = contrasts.T @ (covariance(kernel, features) + noise(kernel)) @ contrasts
        values = y @ contrasts
        scale = values @ np.linalg.solve(matrix, values) / 29
        deviations = np.r_[_likelihood._DEVIATIONS, np.ones(len(point) - 5)]
        prior = multivariate_normal(posterior.start, deviations**2).logpdf(point)
        return -multivariate_normal(cov=scale * matrix).logpdf(values) - prior

    found = posterior(points[0])[0] - posterior(points[1])[0]
    assert found == pytest.approx(reference(points[0]) - reference(points[1]), abs=1e-8)


def test_the_gradient_is_the_costs_slope(small):
    *_, posterior, points = small
    slope = approx_fprime(points[0], lambda point: posterior(point)[0], 1e-6)
    np.testing.assert_allclose(posterior(points[0])[1], slope, atol=1e-4)


def test_predictions_solve_the_ordinary_kriging_system(small):
    features, y, posterior, points = small
    kernel, train = posterior.kernel(points[0]), np.arange(24)
    signal = covariance(kernel, features)
    system = np.pad((signal + noise(kernel))[:24, :24], (0, 1), constant_values=1)
    system[-1, -1] = 0
    weights = np.linalg.solve(system, np.r_[signal[:24, 24:], np.ones((1, 6))])[:24]
    process = Process(700).fit(kernel, features.among(train), y[:24], GROUPS[:24])
    np.testing.assert_allclose(process.predict(features)[24:], y[:24] @ weights, atol=1e-7)
    alone = Process(700).fit(replace(kernel, group=0.0), features.among(train), y[:24], None)
    assert np.abs(alone.predict(features)[24:] - y[:24] @ weights).max() > 1e-4


def test_it_finds_the_bands_and_the_covariate_that_matter_and_uses_place():
    (X, y), (new, truth) = mixed(150), mixed(200, 1)
    fitted = model().fit(X, y)
    relevance = pd.Series(fitted.relevance_, X.columns)
    assert relevance.sum() == pytest.approx(1) == sum(fitted.view_weights_.values())
    assert relevance["510"] > 10 * relevance["700"]
    assert relevance["depth"] > 2 * relevance["idle"]
    assert 100 < fitted.place_range_ < 10_000
    error = np.std(fitted.predict(new) - truth)
    assert error < 0.7 * np.std(model(steps=0).fit(X, y).predict(new) - truth)
    placeless = model(place=()).fit(X.iloc[:, :42], y)
    assert error < 0.7 * np.std(placeless.predict(new.iloc[:, :42]) - truth)


def test_place_alone_is_kriging():
    places = np.random.default_rng(0).uniform(0, 6, (140, 2))
    y = np.sin(places[:, 0]) + np.cos(places[:, 1])
    fitted = RelevanceGP(place=[0, 1]).fit(places[:100], y[:100])
    assert np.std(fitted.predict(places[100:]) - y[100:]) < 0.2 * y.std()


def test_units_origins_and_the_order_of_rows_change_nothing():
    X, y = mixed(50)
    expected = model().fit(X[:40], y[:40]).predict(X[40:])
    other = (100 * X).assign(depth=3 - X["depth"] / 7, x=X["y"] / 1000, y=9 - X["x"] / 1000)
    found = model().fit(other[39::-1], 5 * y[39::-1] + 1000).predict(other[40:])
    np.testing.assert_allclose((found - 1000) / 5, expected, atol=1e-5)


def test_repeat_scans_count_as_one_sample():
    X, y = mixed(50)
    expected = model(whiten=0).fit(X[:40], y[:40])
    rows = np.repeat(np.arange(40), 3)
    found = model(whiten=0).fit(X.iloc[rows], y[rows], groups=[f"s{row}" for row in rows])
    np.testing.assert_allclose(found.predict(X[40:]), expected.predict(X[40:]), atol=1e-5)


def test_a_campaigns_groups_reach_the_final_fit():
    X, y = (np.asarray(each) for each in mixed(30))
    rows = np.tile(np.arange(30), 2)
    once = tune("relevance", X[:, :40], y, first_rows(30, 30), whiten=0)
    twice = tune("relevance", X[rows, :40], y[rows], first_rows(60, 60), groups=rows, whiten=0)
    np.testing.assert_allclose(twice.inner[:30], once.inner, atol=1e-4)
    np.testing.assert_allclose(twice.fitted[:30], once.fitted, atol=1e-4)


def test_degenerate_inputs_give_finite_predictions():
    X, y = mixed(20)
    np.testing.assert_allclose(model().fit(X, np.full(20, 3.0)).predict(X), 3)
    np.testing.assert_allclose(model().fit(0 * X, y).predict(X), y.mean())
    X.iloc[0, :40], X.iloc[:, 20:40], X["idle"] = 0.0, 0.0, 7.0
    fitted = model().fit(X, y)
    assert np.isfinite(fitted.predict(X)).all()
    assert fitted.relevance_[41] == 0
    assert np.isfinite(model().fit(X[:2], y[:2]).predict(X)).all()


def test_a_wide_table_shares_weights_and_the_weights_rows_are_bounded(monkeypatch):
    X, sizes = np.random.default_rng(0).normal(size=(80, 300)), []

    def spy(features, y, *rest):
        sizes.append((len(y), len(features.widths)))
        return Posterior(features, y, *rest)

    monkeypatch.setattr(_likelihood, "Posterior", spy)
    fitted = RelevanceGP(weight_rows=60).fit(X, X[:, 7])
    assert sizes == [(60, 120)]
    assert fitted.relevance_[7] == fitted.relevance_.max()
    assert len(fitted.process_.support_) == 80


@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({"place": ["x", "north"]}, None, "`place` has 'north', which is no column"),
        ({"covariates": [44]}, None, "`covariates` has 44"),
        ({"covariates": ["x", "depth", "idle"]}, None, "name a column twice"),
        ({"covariates": ()}, None, "2 of the columns are not wavelengths"),
        ({}, [1, 2], "a label for each of the 12 rows"),
    ],
)
def test_bad_options_are_named(options, groups, message):
    with pytest.raises(ValueError, match=message):
        model(**options).fit(*mixed(12), groups=groups)


def test_a_campaign_saves_both_new_families_and_reports_the_weights(scheduler, tmp_path):
    frame = simulated_spectra(40, 24)
    frame["kind"] = np.where(frame["y"] > frame["y"].median(), "rich", "poor")
    campaign = {
        "data": {"targets": ["y", "kind"]},
        "transforms": ["raw"],
        "models": {"relevance": {}, "gbm": {"trials": 1, "trees": 8}},
        "ensembles": ["equal"],
        "assessment": {"folds": 2},
        "inner": {"folds": 3},
        "resampling": "none",
        "importance": False,
    }
    result = terracal.run(campaign, data=frame, out=tmp_path, scheduler=scheduler, progress=False)
    for target in result.targets:
        (member,) = terracal.load_model(tmp_path / "models" / target.target.name).members
        found = member.predict(frame.iloc[:, 2:-1].to_numpy())
        np.testing.assert_allclose(found, target.champion.final.fitted, atol=1e-9)
    assert [each.champion_name for each in result.targets] == ["raw/relevance", "raw/gbm"]
    assert "The weight that raw/relevance learned" in (tmp_path / "report.html").read_text("utf-8")


def test_a_robust_fit_is_hardly_moved_by_a_wrong_value():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 3))
    y = X[:, 0] + random.normal(0, 0.1, 60)
    spoiled = np.r_[y[0] + 8, y[1:]]
    plain, robust = (RelevanceGP(robust=each).fit(X, spoiled).predict(X) for each in (False, True))
    assert abs(robust[0] - y[0]) < abs(plain[0] - y[0]) / 2
    np.testing.assert_allclose(
        RelevanceGP(robust=True).fit(X, 5 * spoiled + 1).predict(X), 5 * robust + 1, 1e-4
    )
    np.testing.assert_allclose(RelevanceGP(robust=True).fit(X, np.full(60, 2.0)).predict(X), 2)
