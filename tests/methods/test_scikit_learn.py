"""The estimators, transformers and splitters as a scikit-learn user meets them."""

import doctest
import inspect
import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import simulated_spectra
from sklearn.base import BaseEstimator, clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from terracal import ensembles, models, splits, transforms
from terracal.models import PLS, KernelRidge, Kriging, LocalPLS, RelevanceGP
from terracal.splits import (
    RMKS,
    SPXY,
    ByColumn,
    ForwardInTime,
    KennardStone,
    KFold,
    RandomSplit,
    SpatialBlocks,
    kennard_stone,
)
from terracal.transforms import (
    CARS,
    EPO,
    MSC,
    SNV,
    SPA,
    UVE,
    VIP,
    Absorbance,
    BandIndices,
    Binning,
    Chain,
    ContinuousWavelet,
    ContinuumRemoval,
    Derivative,
    Detrend,
    DeviationStandardisation,
    FractionalDerivative,
    IntervalPLS,
    Logarithm,
    SavitzkyGolay,
    Screening,
    Whitening,
    YeoJohnson,
)

FRAME = simulated_spectra(40, 24)
X, Y = FRAME.iloc[:, 2:], FRAME["y"]
AXIS = X.columns.to_numpy(float)
# The checks' data holds negative values, which have no logarithm or continuum without a floor.
ESTIMATORS = [
    *(PLS(), KernelRidge(), LocalPLS(), Absorbance(floor=1e-3), Logarithm(floor=1e-3), Binning(2)),
    *(
        Chain("sg+fd"),
        ContinuumRemoval(floor=1e-3),
        Derivative(),
        DeviationStandardisation(),
        MSC(),
        SNV(),
    ),
    *(SavitzkyGolay(), Screening(), Whitening(), YeoJohnson()),
    *(CARS(runs=5), SPA(), UVE(), IntervalPLS(3), VIP()),
    *(BandIndices(), ContinuousWavelet(scale=2), Detrend(order=0), FractionalDerivative()),
    EPO(1, scans=2),
    Kriging(),
    *(RelevanceGP(steps=5), RelevanceGP(spectrum=True, regions=1, steps=5)),
]
_FLAT = {"check_estimators_dtypes": "a row of its integers is flat, and would be divided by 0"}
EXCEPTIONS = {SNV: _FLAT, MSC: _FLAT, DeviationStandardisation: _FLAT}
TRANSFORMERS = [each for each in ESTIMATORS if hasattr(each, "transform")]


@parametrize_with_checks(
    ESTIMATORS,
    expected_failed_checks=lambda each: EXCEPTIONS.get(type(each), {}),
    xfail_strict=True,
)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or the check of array namespaces skips itself
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_scikit_learns_checks_of_names_and_frames(transformer):
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ):
        check(type(transformer).__name__, clone(transformer))


def public(*packages):
    return [getattr(package, name) for package in packages for name in package.__all__]


def test_every_public_estimator_is_checked():
    classes = [each for each in public(models, transforms) if inspect.isclass(each)]
    fitting = {each for each in classes if issubclass(each, BaseEstimator) and hasattr(each, "fit")}
    assert fitting == set(map(type, ESTIMATORS))


@pytest.mark.parametrize(
    "named",
    [each for each in public(models, transforms, splits, ensembles) if callable(each)],
    ids=lambda each: each.__name__,
)
def test_a_public_name_documents_each_parameter(named):
    section = inspect.getdoc(named).partition("Parameters\n----------\n")[2]
    lines = re.findall(r"^(\w[\w, ]*) : ", section, re.MULTILINE)
    taken = set(inspect.signature(named).parameters) - {"args", "kwargs"}
    assert taken <= {name for line in lines for name in line.split(", ")}
    for examples in doctest.DocTestFinder().find(named, globs={named.__name__: named}):
        assert not doctest.DocTestRunner().run(examples).failed


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("headers", [X.columns, AXIS, AXIS.astype(int), range(24)])
def test_reversed_columns_and_gaps_are_refused(estimator, headers):
    frame = X.set_axis(headers, axis=1)
    fitted = clone(estimator).fit(frame, Y)
    use = getattr(fitted, "predict", None) or fitted.transform
    assert np.isfinite(use(frame)).all()
    with pytest.raises(ValueError, match="order"):
        use(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match="NaN"):
        use(frame.mask(frame == frame.iloc[3, 4]))


@pytest.mark.parametrize("step", [Derivative, SavitzkyGolay, ContinuumRemoval])
@pytest.mark.parametrize("spelling", [float, int, "{:g}".format, "X{:g}".format, "{} nm".format])
def test_headers_give_the_wavelengths_in_either_direction(step, spelling):
    expected = step(AXIS).fit_transform(X.to_numpy())
    assert not np.allclose(expected, step().fit_transform(X.to_numpy()))
    frame = X.set_axis([spelling(each) for each in AXIS.tolist()], axis=1)
    np.testing.assert_allclose(step().fit_transform(frame), expected, atol=1e-12)
    falling = step().fit_transform(frame.iloc[:, ::-1])
    np.testing.assert_allclose(falling[:, ::-1], expected, atol=1e-12)


@pytest.mark.parametrize("step", [Derivative(), Binning(), Chain("sg+fd")], ids=repr)
def test_columns_that_are_no_spectrum_are_refused(step):
    with pytest.raises(ValueError, match="rise or fall"):
        step.fit(X.sort_index(axis=1))  # as text, 1000 comes before 420
    with pytest.raises(ValueError, match="not wavelengths, such as 'y'"):
        step.fit(FRAME.iloc[:, 1:])


def test_a_refit_forgets_the_headers_and_wavelengths_must_agree_with_them():
    refitted = Derivative().fit(X).fit(X.to_numpy())
    np.testing.assert_allclose(refitted.transform(X.to_numpy()), np.gradient(X, axis=1))
    with pytest.raises(ValueError, match="other way"):
        Derivative(AXIS[::-1]).fit(X)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KernelRidge("poly"), "kernel must be one of matern, rbf, linear, not 'poly'"),
        (KernelRidge(penalty=-1), "penalty must be a number above 0"),
        (PLS(0), "components must be a whole number"),
        (PLS(2.5), "components must be a whole number"),
        (LocalPLS(0), "neighbours"),
        (Derivative(order=0), "order"),
        (Derivative(AXIS[1:]), "23 wavelengths for 24 columns"),
        (SavitzkyGolay(window=25), "wider"),
        (Whitening(2), "power"),
        (Screening(top=0), "top"),
        (Binning(0), "bands"),
        (Chain("sg+fdd"), "Did you mean 'fd'"),
        (Chain("sg(window=[5, 9])"), "several values"),
        (Chain("abs", signal="absorbance"), "the signal is absorbance"),
    ],
    ids=repr,
)
def test_a_parameter_without_meaning_is_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, Y)


def test_a_floor_replaces_only_the_values_below_it():
    assert Logarithm(0.01).fit_transform([[-1, 0, 10]]).tolist() == [[-2, -2, 1]]
    assert ContinuumRemoval(floor=0.1).fit_transform([[-1, -2, 0.3]]).tolist() == [[1, 0.5, 1]]
    with pytest.raises(transforms.UnusableRowsError, match="row 1"):
        Absorbance().fit_transform([[0.5, 0.5], [0.5, 0]])


def test_screening_takes_whole_numbers_as_numbers_and_classes_as_classes():
    codes = np.arange(60) % 3
    noise = np.random.default_rng(0).normal(0, 0.01, (60, 2))
    frame = pd.DataFrame(np.c_[codes, codes == 1] + noise * [10, 1], columns=["trend", "middle"])

    def kept(y, **options):
        return Screening(top=1, **options).fit(frame, y).get_feature_names_out().tolist()

    assert kept(codes) == kept(codes / 1) == kept(codes.astype(object)) == ["trend"]
    for classes in (codes.astype(str), pd.Series(codes, dtype="category"), codes == 1):
        assert kept(classes) == ["middle"]
    assert kept(codes, classes=True) == ["middle"]
    fitted = Screening(top=1).fit(frame, codes)
    assert fitted.get_support().tolist() == [True, False]
    assert fitted.get_support(indices=True).tolist() == [0]


def test_a_chain_equals_a_pipeline_of_frames_and_keeps_the_index():
    frame = X.set_axis(FRAME["id"])
    steps = make_pipeline(SavitzkyGolay(), Derivative(), Binning(12), Screening(top=3))
    chain = Chain("sg+fd+bin(bands=12)+screen(top=3)")
    expected, found = (
        each.set_output(transform="pandas").fit_transform(frame, Y) for each in (steps, chain)
    )
    pd.testing.assert_frame_equal(found, expected)
    assert found.index.equals(frame.index)
    assert set(map(float, found.columns)) < set(AXIS.reshape(12, 2).mean(axis=1))


def test_a_chain_that_starts_by_filling_takes_gaps():
    filled = Chain("fill+minmax").fit_transform([[0], [np.nan], [1], [4]])
    assert filled.ravel().tolist() == [0, 0.25, 0.25, 1]


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("targets", [None, 1, 3])
def test_pls_has_scikit_learns_scores_loadings_and_coefficients(targets, scale):
    y = Y if targets is None else np.c_[Y, Y**2, 100 * X.iloc[:, 9]][:, :targets]
    ours = PLS(4, scale).fit(X, y)
    theirs = PLSRegression(4, scale=scale, tol=1e-24, max_iter=10_000).fit(X, y)
    unit = np.sqrt(40 / 39) if scale else 1  # their standard deviations divide by n − 1
    for name in ("x_weights_", "x_loadings_", "x_rotations_", "y_loadings_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)
    np.testing.assert_allclose(ours.x_scores_, unit * theirs.x_scores_, atol=1e-7)
    np.testing.assert_allclose(ours.transform(X), ours.x_scores_, atol=1e-9)
    np.testing.assert_allclose(np.atleast_2d(ours.coef_), theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)
    assert np.mean(ours.vip_**2) == pytest.approx(1)


def test_several_targets_past_the_rank_give_least_squares():
    random = np.random.default_rng(0)
    latent, targets = random.normal(size=(2, 30, 2))
    rows, design = latent @ random.normal(size=(2, 6)), np.c_[np.ones(30), latent]
    fitted = PLS(9).fit(rows, targets)
    np.testing.assert_allclose(fitted.predict(rows), design @ np.linalg.lstsq(design, targets)[0])
    assert not fitted.transform(rows)[:, 2:].any()
    np.testing.assert_allclose(PLS(2).fit(rows, np.full((30, 2), 7)).predict(rows), 7)


@pytest.mark.parametrize("routing", [False, True])
def test_rmks_drives_a_grid_search_over_our_pipeline(routing):
    groups, pipeline = np.arange(40) // 2, make_pipeline(Chain(), PLS())
    grid = {"chain__text": ["snv", "sg+fd"], "pls__components": np.arange(1, 5, 3)}
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipeline, grid, cv=RMKS(3)).fit(X, Y, groups=groups)
    assert search.best_params_["pls__components"] == 4
    drawn = list(RMKS(3).split(X, groups=groups))
    scores = cross_val_score(search.best_estimator_, X, Y, cv=drawn)
    assert search.best_score_ == pytest.approx(scores.mean())
    assert search.best_score_ > 0.8


@pytest.mark.parametrize(
    "splitter",
    [
        *(KFold(), KennardStone(), SPXY(), RMKS(3), RandomSplit(2), ByColumn(np.arange(40) % 4)),
        ByColumn(pd.Series(["a", "b"] * 20), "a"),
        SpatialBlocks(X.iloc[:, :2], 3),
        ForwardInTime(pd.date_range("2020-01-01", periods=40), 2),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_splitter_knows_its_count_without_data(splitter):
    assert splitter.get_n_splits() == len(list(splitter.split(X, Y)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KennardStone(70), "such as 0.7 for 70%, not 70"),
        (lambda: RMKS(train=1), "train"),
        (lambda: RMKS(mutation=10), "mutation"),
        (lambda: RandomSplit(0.7), "iterations"),
        (lambda: KFold(1), "folds"),
        (lambda: KennardStone().splits(X.shift()), "NaN or infinity in row 0"),
        (lambda: SPXY().splits(X, Y.shift(-1)), "y holds NaN or infinity in row 39"),
        (lambda: kennard_stone(X.shift(), 3), "NaN"),
        (lambda: kennard_stone(X, 0.7), "cannot select 0.7"),
        (lambda: KFold().splits(X, groups=[1, 2]), "X has 40 rows"),
        (lambda: KFold().splits(X, groups=FRAME["id"].shift()), "no value in row 0"),
        (lambda: RMKS().splits(X, groups=np.ones(40)), "at least 2"),
        (lambda: ByColumn([0, 1]).splits(X), "X has 40 rows"),
        (lambda: ForwardInTime(["2/01", "10/01"] * 20, 1).splits(X), "text"),
    ],
)
def test_a_splitter_refuses_what_it_cannot_divide(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_folds_need_no_numbers_and_are_stratified_by_categories():
    classes = pd.Series(np.repeat([0, 1], [30, 10]), dtype="category")
    for _, test in KFold().split(FRAME, classes):
        assert classes[test].value_counts().tolist() == [6, 2]
