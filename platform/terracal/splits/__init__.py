"""Ways to divide rows into training and test rows. Rows of one group are never divided."""

from terracal.splits._base import Splitter
from terracal.splits._folds import ByColumn, ForwardInTime, KFold, SpatialBlocks, fold_labels
from terracal.splits._holdout import RMKS, SPXY, KennardStone, RandomSplit
from terracal.splits._kennard_stone import kennard_stone

__all__ = [
    "RMKS",
    "SPXY",
    "ByColumn",
    "ForwardInTime",
    "KFold",
    "KennardStone",
    "RandomSplit",
    "SpatialBlocks",
    "Splitter",
    "fold_labels",
    "kennard_stone",
]
