"""Folds whose test rows lie as far from the training rows as a map's cells lie from the samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from terracal.arrays import Floats, Indices, generator, joined, with_first
from terracal.space import count, declared
from terracal.splits._base import SEED, Listed, Rows, Splits, Splitter, finite, one_a_row
from terracal.splits._folds import fold_labels

_CELLS, _RADII = 3000, 20
_FEWEST_PLACES = 4
# No cluster may hold more of the rows than this, or than two folds' worth.
_LARGEST_CLUSTER = 0.25


def _flattened(coordinates: Floats) -> Floats:
    """In the plane that fits them best, and in no particular unit."""
    centred = coordinates - coordinates.mean(axis=0)
    if centred.shape[1] > 2:
        centred = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -2:]
    return (centred / (np.abs(centred).max() or 1.0)).round(9)


def _cells(triangles: Floats) -> Floats:
    """Points spread evenly over the triangles, whose shape is (triangles, corners, 2)."""
    random = generator(0, "cells")
    areas = np.abs(np.linalg.det(triangles[:, 1:] - triangles[:, :1])) + 1e-18
    chosen = triangles[random.choice(len(areas), _CELLS, p=areas / areas.sum())]
    return np.vecmat(random.dirichlet(np.ones(3), _CELLS), chosen)


def _logarithms(distances: Floats) -> Floats:
    """An error grows quickly over short distances, and hardly at all over long ones."""
    return np.log(distances + 1e-4)


def _held_out_distances(points: Floats, folds: Indices) -> Floats:
    from scipy.spatial import KDTree

    held = (folds == fold for fold in np.unique(folds))
    return np.concatenate([KDTree(points[~rows]).query(points[rows])[0] for rows in held])


@dataclass(frozen=True)
class Clustered(Listed):
    """Folds, with the clusters of rows that they keep together."""

    clusters: Indices


@dataclass
class DistanceMatched(Splitter):
    """Folds for a model that will map the area among its samples.

    Where samples lie in clusters, random folds test each beside a close neighbour, which a map's
    cells do not have. So places within some radius of each other are kept together, and the
    clusters are dealt into folds. The radius is that at which the test rows' distances to the
    training rows are most like those from the samples' convex hull to the samples, by the
    Wasserstein distance of their logarithms. This follows kNNDM (Linnenbrink et al. 2024), which
    takes no logarithms. For evenly spread samples the radius is 0, and the folds are random.

    Parameters
    ----------
    coordinates : array-like of shape (rows, 2)
        Each row's place, in one unit of length.
    folds : int, default=5
        The number of folds, at least 2.
    seed : int, default=0
        The same seed gives the same splits.
    """

    coordinates: Floats
    folds: int = 5
    seed: int = 0
    _limits = declared(folds=count(5, 2), seed=SEED)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.folds

    def _dealt(self, clusters: Indices, strata: Indices) -> Indices:
        first_rows = np.unique(clusters, return_index=True)[1]
        return fold_labels(clusters, strata[first_rows], self.folds, generator(self.seed, "folds"))

    def clusters(self, groups: Indices) -> Indices:
        """Number the rows, alike for those that stay together.

        Parameters
        ----------
        groups : ndarray of shape (rows,)
            Each row's group, numbered from 0. No group is divided.
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import minimum_spanning_tree
        from scipy.spatial import Delaunay, KDTree
        from scipy.stats import wasserstein_distance

        coordinates = one_a_row(self.coordinates, "coordinates", len(groups))
        points = _flattened(finite(coordinates, "coordinates", 2))
        sites, first_rows, site = np.unique(points, axis=0, return_index=True, return_inverse=True)
        if len(sites) < _FEWEST_PLACES:
            raise ValueError(f"{_FEWEST_PLACES} distinct places are needed, not {len(sites)}")
        corners = Delaunay(sites, qhull_options="QJ").simplices  # QJ admits sites on one line
        wanted = KDTree(sites).query(_cells(sites[corners]))[0]
        ends = np.unique(np.c_[corners.ravel(), np.roll(corners, 1, 1).ravel()], axis=0).T
        lengths = np.linalg.norm(sites[ends[0]] - sites[ends[1]], axis=1)
        tree = minimum_spanning_tree(coo_array((lengths, ends), (len(sites),) * 2)).tocoo()
        links = first_rows[np.array([tree.row, tree.col])[:, np.argsort(tree.data, kind="stable")]]
        # Evenly in the number of clusters, and then finely where only a few are left.
        left = np.r_[np.linspace(len(sites), 1, _RADII), np.geomspace(len(sites), 1, _RADII)]
        best, lowest = groups, np.inf
        for used in np.unique(len(sites) - left.round().astype(int)):
            clusters = joined(len(groups), with_first(groups), with_first(site), links[:, :used])
            largest = np.bincount(clusters).max() / len(clusters)
            if clusters.max() + 1 < self.folds or largest > max(_LARGEST_CLUSTER, 2 / self.folds):
                break
            found = _held_out_distances(points, self._dealt(clusters, 0 * groups))
            if (mismatch := wasserstein_distance(*map(_logarithms, (found, wanted)))) < lowest:
                best, lowest = clusters, mismatch
        return best

    def draw(self, rows: Rows) -> Splits:
        clusters = self.clusters(rows.groups)
        if (available := clusters.max() + 1) < self.folds:
            raise ValueError(f"{self.folds} folds need as many samples, and there are {available}")
        labels = self._dealt(clusters, rows.strata[rows.groups])
        return Clustered(labels != np.arange(self.folds)[:, None], clusters)
