"""The transforms that a chain can name. A new one needs a line in `KINDS`, and nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from terracal.space import Parameter, Params
from terracal.transforms._absorbance import Absorbance, Logarithm
from terracal.transforms._continuum import ContinuumRemoval
from terracal.transforms._convolutions import ContinuousWavelet, FractionalDerivative
from terracal.transforms._epo import EPO
from terracal.transforms._filters import Derivative, SavitzkyGolay
from terracal.transforms._power import YeoJohnson
from terracal.transforms._projection import Binning, Whitening
from terracal.transforms._scatter import MSC, SNV, Detrend, DeviationStandardisation
from terracal.transforms._screening import Screening
from terracal.transforms.selection._cars import CARS
from terracal.transforms.selection._indices import BandIndices
from terracal.transforms.selection._intervals import IntervalPLS
from terracal.transforms.selection._spa import SPA
from terracal.transforms.selection._thresholds import UVE, VIP

Learns = Literal["nothing", "predictors", "target"]


@dataclass(frozen=True)
class Kind:
    """What a campaign must know of a transform."""

    transformer: Any  # its class; None for a plug-in
    learns: Learns
    needs_spectra: bool = False
    preset: Params = field(default_factory=dict)  # options that its name fixes
    narrows_to: str | None = None  # the option that says how many columns it leaves
    drops_bands: bool = False  # it leaves other columns, and no option says how many
    either: tuple[str, ...] = ()  # options of which the first would override the second
    takes: str | None = None  # the signal that it needs
    gives: str | None = None  # the signal that it leaves, if that is another
    signal_options: Mapping[str, Params] = field(default_factory=dict)  # set by what reaches it
    fewest_bands: Callable[[Params], int] = lambda options: 1  # on fewer it would do nothing useful
    # For a step that is slow: a rough time for one fit to so many rows and bands.
    seconds: Callable[[int, int], float] | None = None

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The options that a chain may state: those that the class declares and are not preset."""
        declared = getattr(self.transformer, "_limits", {})
        return {name: each for name, each in declared.items() if name not in self.preset}


def _derivative(order: int) -> Kind:
    return Kind(
        Derivative, "nothing", True, {"order": order}, gives="other", fewest_bands=lambda options: 3
    )


def _selector(transformer: type, seconds_a_value: float) -> Kind:
    return Kind(
        transformer,
        "target",
        drops_bands=True,
        seconds=lambda rows, bands: seconds_a_value * (rows + 100) * bands,
    )


FILL = "fill"
KINDS = {
    "sg": Kind(
        SavitzkyGolay,
        "nothing",
        needs_spectra=True,
        either=("window", "span"),
        fewest_bands=lambda options: (
            1 if options.get("window") else SavitzkyGolay.NARROWEST_DEFAULT
        ),
    ),
    "fd": _derivative(1),
    "sd": _derivative(2),
    "fod": Kind(
        FractionalDerivative,
        "nothing",
        needs_spectra=True,
        gives="other",
        fewest_bands=lambda options: 3,
    ),
    "cwt": Kind(
        ContinuousWavelet,
        "nothing",
        needs_spectra=True,
        gives="other",
        fewest_bands=lambda options: 3,
    ),
    "detrend": Kind(
        Detrend,
        "nothing",
        needs_spectra=True,
        gives="other",
        fewest_bands=lambda options: options.get("order", 2) + 2,
    ),
    "snv": Kind(SNV, "nothing", needs_spectra=True),
    "ds": Kind(DeviationStandardisation, "nothing", needs_spectra=True),
    "cr": Kind(
        ContinuumRemoval,
        "nothing",
        needs_spectra=True,
        gives="reflectance",
        signal_options={"absorbance": {"absorbance": True}},
    ),
    "abs": Kind(Absorbance, "nothing", needs_spectra=True, takes="reflectance", gives="absorbance"),
    "log": Kind(Logarithm, "nothing", needs_spectra=True),
    "msc": Kind(MSC, "predictors", needs_spectra=True),
    "bin": Kind(Binning, "nothing", needs_spectra=True, narrows_to="bands"),
    FILL: Kind(
        SimpleImputer, "predictors", preset={"strategy": "median", "keep_empty_features": True}
    ),
    "minmax": Kind(MinMaxScaler, "predictors"),
    "standard": Kind(StandardScaler, "predictors"),
    "power": Kind(YeoJohnson, "predictors"),
    "whiten": Kind(Whitening, "predictors", narrows_to="components"),
    "screen": Kind(Screening, "target", narrows_to="top", either=("top", "p")),
    "cars": _selector(CARS, 1e-7),
    "spa": replace(_selector(SPA, 3e-7), narrows_to="top"),
    "uve": _selector(UVE, 3e-7),
    "ipls": _selector(IntervalPLS, 3e-7),
    "vip": _selector(VIP, 3e-8),
    "indices": Kind(
        BandIndices,
        "target",
        drops_bands=True,
        seconds=lambda rows, bands: 4e-10 * (rows + 50) * bands**2,
    ),
    # It sees no target, but an inner fold's own scans would flatter it, so it is refitted as if so.
    "epo": Kind(
        EPO,
        "target",
        needs_spectra=True,
        gives="other",
        seconds=lambda rows, bands: 1e-7 * rows * bands,
    ),
}
# Nothing says what a plug-in learns, so it is taken to see the target.
PLUGIN = Kind(None, "target")
