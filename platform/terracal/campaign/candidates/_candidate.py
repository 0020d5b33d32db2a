"""What a campaign compares."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from terracal.models import Family
from terracal.serving.members import PICKLE
from terracal.space import Space
from terracal.transforms.chains.steps import Steps

_USUAL_FITS = 11  # ten inner folds, and all training rows


@dataclass(frozen=True)
class Candidate:
    """A transform chain with a model family."""

    transform: str
    model: str
    family: Family = field(compare=False)
    chain: Steps
    space: Space
    trials: int
    iterations: int | None  # how many resampling splits it takes; None is all
    target_transforms: tuple[str, ...] | None
    search_rows: int | None
    columns: int  # at most, after the chain
    allow_pickle: bool = False
    bands: int = 0  # or columns, before the chain
    plugin_code: dict[str, str] = field(default_factory=dict, compare=False)  # versions by module

    @property
    def name(self) -> str:
        return f"{self.transform}/{self.model}"

    @property
    def plugin_paths(self) -> list[str]:
        """The import paths of the plug-ins among its model and its steps."""
        found = (self.family.plugin, *(step.plugin for step in self.chain.steps))
        return sorted({path for plugin in found if plugin for path in plugin.paths})

    def seconds(self, rows: int, grouped: bool) -> float:
        """A rough time for one split on one core. Steps fitted in each fold add their own."""
        seconds = self.family.seconds(rows, self.columns, self.trials)
        if self.family.refits_steps(self.chain):
            fits = _USUAL_FITS * (self.trials if self.chain.space else 1)
            slow_steps = fits * self.chain.seconds(rows, self.bands)
            return 2.5 * seconds + 0.03 + 2e-7 * rows * self.columns + slow_steps
        return seconds * (self.family.grouped_slowdown if grouped else 1)


def plugins(candidates: Iterable[Candidate]) -> list[str]:
    """What loading their models must trust: the plug-ins' paths, and pickle if it is allowed."""
    names = set()
    for candidate in candidates:
        names |= {*candidate.plugin_paths, *([PICKLE] if candidate.allow_pickle else [])}
    return sorted(names) if names - {PICKLE} else []
