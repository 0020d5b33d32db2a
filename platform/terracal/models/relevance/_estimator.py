"""The public estimator."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from terracal.arrays import Floats, Indices, blocks
from terracal.models._regressor import Regressor
from terracal.models.relevance._blocks import COVARIATES, FEWEST_BANDS, VIEWS, Blocks
from terracal.models.relevance._likelihood import learn_kernel
from terracal.models.relevance._process import Process
from terracal.space import check_parameters, count, declared, one_of, share
from terracal.transforms._bands import header_wavelengths

_BLOCK_ROWS = 2000

OPTIONS = declared(
    regions=count(8, most=40),
    whiten=share(0.5),
    steps=count(15, 0, 1000),
    weight_rows=count(300, 10, 1500),
    landmarks=count(1000, 10, 5000),
    robust=one_of(False, True),
)


def _listed(columns: Any) -> Any:
    return [columns] if isinstance(columns, str | Integral) else columns


class RelevanceGP(Regressor):
    """A Gaussian process that learns the weight of each view, band region and covariate.

    The spectrum is seen in five views: smoothed, its SNV, its slope, the slope's SNV, and its
    curvature. Each region of a view, each whole view and each covariate is a block of variance 1.
    The kernel is Matérn 3/2 on the weighted sum of the blocks' squared distances, plus an
    exponential kernel on place. The marginal likelihood chooses the weights, under a prior that
    keeps those of one view, and of one region, alike.

    Parameters
    ----------
    spectrum : {"auto", True, False}, default="auto"
        Whether the columns outside `covariates` and `place` are a spectrum, in the order of its
        bands. If not, each is a covariate. "auto" takes them for one if their headers are
        wavelengths, so say True for an array. Fewer than 5 bands are always covariates.
    covariates : sequence of int, str or list, default=()
        The positions or names of numeric predictors beside the spectrum. Those in an inner list,
        such as the indicators of one category, share a weight and keep their relative scales.
    place : sequence of int or str, default=()
        Those of projected coordinates, all in one unit. With no other column, this is kriging.
    regions : int, default=8
        Into how many runs of bands each view is cut.
    whiten : float, default=0.5
        The power of each block's `Whitening`.
    steps : int, default=15
        The most L-BFGS steps. With 0 the weights stay at their start.
    weight_rows : int, default=300
        The weights are learned on at most this many rows. The fit then takes all.
    landmarks : int, default=1000
        Past 1,500 training rows and past this number, it is fitted in parts, as `KernelRidge` is.
    robust : bool, default=False
        Whether a row whose value is far from what the others predict counts less, as under Huber's
        loss at 2 deviations.

    Attributes
    ----------
    relevance_ : ndarray of shape (columns,)
        Each column's share of the weights. It is 0 for place and for a constant covariate.
    view_weights_ : dict of str to float
        The share of each view, and of the covariates together.
    place_range_ : float or None
        The distance at which the spatial term falls to 1/e, in the coordinates' unit.
    """

    _limits = declared(spectrum=one_of("auto", True, False), **OPTIONS)
    _fewest_rows = 2

    def __init__(
        self,
        spectrum: bool | str = "auto",
        covariates: Sequence[int | str | Sequence[int | str]] = (),
        place: Sequence[int | str] = (),
        regions: int = 8,
        whiten: float = 0.5,
        steps: int = 15,
        weight_rows: int = 300,
        landmarks: int = 1000,
        robust: bool = False,
    ) -> None:
        self.spectrum = spectrum
        self.covariates = covariates
        self.place = place
        self.regions = regions
        self.whiten = whiten
        self.steps = steps
        self.weight_rows = weight_rows
        self.landmarks = landmarks
        self.robust = robust

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            Finite numbers. A DataFrame's column names are remembered.
        y : array-like of shape (rows,)
            The target.
        groups : array-like of shape (rows,), default=None
            Labels of rows that belong together. A group has an effect of its own, which new rows
            do not share, and its rows with the same target count as one sample.
        """
        rows, target = self._validate_training(X, y=y, y_numeric=True)
        labels = None
        if groups is not None:
            if np.shape(groups) != target.shape or pd.isna(np.asarray(groups)).any():
                raise ValueError(f"groups needs a label for each of the {len(target)} rows")
            labels = pd.factorize(np.asarray(groups))[0]
        return self.fit_unchecked(rows, np.asarray(target, float), labels)

    def fit_unchecked(  # type: ignore[override]
        self, X: Floats, y: Floats, groups: Indices | None = None, weights: Floats | None = None
    ) -> Self:
        check_parameters(self, self._limits)
        self.n_features_in_ = X.shape[1]
        self.blocks_ = self.blocks(X)
        features, prior = self.blocks_.features(X), self.blocks_.prior()
        kernel = learn_kernel(features, y, groups, prior, self.steps, self.weight_rows)
        self.process_ = Process(self.landmarks, self.robust).fit(
            kernel, features, y, groups, weights
        )
        self.relevance_ = self.blocks_.by_column(kernel.weights, X.shape[1])
        by_view = np.bincount(self.blocks_.view_, kernel.weights, COVARIATES + 1).tolist()
        self.view_weights_ = dict(zip((*VIEWS, "covariates"), by_view, strict=True))
        self.place_range_ = kernel.range * self.blocks_.extent_ if kernel.place else None
        return self

    def blocks(self, X: Floats) -> Blocks:
        """The part of a fit that needs no target."""
        stated = _listed(self.covariates)
        covariates = [self._positions("covariates", each, X.shape[1]) for each in stated]
        place = self._positions("place", self.place, X.shape[1])
        if len(np.unique(named := np.concatenate([*covariates, place]))) < len(named):
            raise ValueError("RelevanceGP: `covariates` and `place` name a column twice")
        bands = np.setdiff1d(np.arange(X.shape[1]), named)
        if len(bands) < FEWEST_BANDS or not self._is_spectrum(bands):
            bands, covariates = bands[:0], sorted([*bands[:, None], *covariates], key=min)
        return Blocks(bands, covariates, place, self.regions, self.whiten).fit(X)

    def _is_spectrum(self, columns: Indices) -> bool:
        if self.spectrum != "auto":
            return bool(self.spectrum)
        names = getattr(self, "feature_names_in_", None)
        return names is not None and header_wavelengths(names[columns]) is not None

    def _positions(self, option: str, stated: Any, columns: int) -> Indices:
        names, positions = list(getattr(self, "feature_names_in_", ())), []
        for column in _listed(stated):
            if isinstance(column, Integral) and -columns <= int(column) < columns:
                positions.append(int(column) % columns)
            elif column in names:
                positions.append(names.index(column))
            else:
                raise ValueError(f"RelevanceGP: `{option}` has {column!r}, which is no column of X")
        return np.array(positions, np.intp)

    def predict_unchecked(self, X: Floats) -> Floats:
        predictions = np.empty(len(X))
        for block in blocks(len(X), _BLOCK_ROWS):
            predictions[block] = self.process_.predict(self.blocks_.features(X[block]))
        return predictions
