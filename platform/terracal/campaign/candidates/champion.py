"""The setting `champion`: which of a target's candidates and ensembles may be the saved model."""

from collections.abc import Mapping, Sequence

from terracal.campaign.candidates import Candidate
from terracal.campaign.dataset import Dataset, Target
from terracal.campaign.settings import Campaign
from terracal.campaign.source import Source
from terracal.ensembles import ENSEMBLES, Ensemble
from terracal.errors import InputError, suggestion
from terracal.models import FAMILIES


def _eligible(
    typed: str, target: Target, candidates: Sequence[Candidate], ensembles: Mapping[str, Ensemble]
) -> tuple[str, ...]:
    name = typed.replace(" ", "").casefold()
    if name in ENSEMBLES:
        if name not in ensembles:
            raise InputError(f"{name} is not among this campaign's `ensembles`; add it there")
        if target.classes and not ensembles[name].classes:
            raise InputError(f"{name} is not defined for the classes in {target.name}")
        if len(candidates) < 2:
            raise InputError(f"{name} needs two candidates, and {target.name} has one")
        return (name,)
    chain, slash, model = name.rpartition("/")
    if family := FAMILIES.get(model):
        model = family.name_for(bool(target.classes)) or model
    found = tuple(
        each.name
        for each in candidates
        if each.model.replace(" ", "").casefold() == model
        and (not slash or each.transform.casefold() == chain)
    )
    if not found:
        known = [*ensembles, *(c.model for c in candidates), *(c.name for c in candidates)]
        raise InputError(f"{target.name} has no candidate '{typed}'. {suggestion(typed, known)}")
    return found


def named_champions(
    campaign: Campaign,
    dataset: Dataset,
    candidates: Mapping[str, Sequence[Candidate]],
    ensembles: Mapping[str, Ensemble],
    source: Source,
) -> dict[str, tuple[str, ...]]:
    """By target, the names among which inner validation chooses. A free choice has no entry."""
    stated, table = campaign.champion or {}, dataset.table
    if isinstance(stated, str):
        stated = {target.name: stated for target in dataset.targets}
    targets, named = {target.name: target for target in dataset.targets}, {}
    for column, typed in stated.items():
        key = ("champion",) if isinstance(campaign.champion, str) else ("champion", column)
        with source.at(*key):
            if not table.has(column):
                raise InputError(f"there is no target '{column}'. {suggestion(column, targets)}")
            # `--target` may leave out a column that the file names.
            if target := targets.get(table.name(column)):
                named[target.name] = _eligible(typed, target, candidates[target.name], ensembles)
    return named
