"""Transforms of spectra and tables, as scikit-learn transformers."""

from terracal.transforms._absorbance import Absorbance, Logarithm, full_scale
from terracal.transforms._base import UnusableRowsError
from terracal.transforms._chain import Chain
from terracal.transforms._continuum import ContinuumRemoval
from terracal.transforms._convolutions import ContinuousWavelet, FractionalDerivative
from terracal.transforms._epo import EPO
from terracal.transforms._filters import Derivative, SavitzkyGolay
from terracal.transforms._power import YeoJohnson
from terracal.transforms._projection import Binning, Whitening
from terracal.transforms._scatter import MSC, SNV, Detrend, DeviationStandardisation
from terracal.transforms._screening import Screening
from terracal.transforms.selection._cars import CARS
from terracal.transforms.selection._indices import BandIndices, index_correlations
from terracal.transforms.selection._intervals import IntervalPLS
from terracal.transforms.selection._spa import SPA
from terracal.transforms.selection._thresholds import UVE, VIP

__all__ = [
    "CARS",
    "EPO",
    "MSC",
    "SNV",
    "SPA",
    "UVE",
    "VIP",
    "Absorbance",
    "BandIndices",
    "Binning",
    "Chain",
    "ContinuousWavelet",
    "ContinuumRemoval",
    "Derivative",
    "Detrend",
    "DeviationStandardisation",
    "FractionalDerivative",
    "IntervalPLS",
    "Logarithm",
    "SavitzkyGolay",
    "Screening",
    "UnusableRowsError",
    "Whitening",
    "YeoJohnson",
    "full_scale",
    "index_correlations",
]
