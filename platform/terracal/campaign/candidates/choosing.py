"""Which candidates and ensembles a campaign compares: the user's, or defaults to suit the data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from terracal.campaign.candidates import Candidate
from terracal.campaign.candidates.chains import Chains
from terracal.campaign.candidates.defaults import defaults_for
from terracal.campaign.dataset import Dataset, Target
from terracal.campaign.settings import (
    ESTIMATOR,
    MOST_ITERATIONS,
    Campaign,
    whole_chains,
)
from terracal.campaign.source import Source
from terracal.ensembles import ENSEMBLES, Ensemble
from terracal.errors import InputError, option, suggestion
from terracal.models import FAMILIES, Family, find_family
from terracal.models.plugin import PluginFamily
from terracal.notes import Note
from terracal.plugins import Plugin, is_import_path
from terracal.space import OptionError, Space, count, is_data, is_searched, read_options
from terracal.transforms.chains.steps import Steps, parse_chain

_BUDGETS = {
    "trials": count(None),
    "iterations": count(None, 0, MOST_ITERATIONS),
    "search_rows": count(None, 10, 10_000_000),
}


def _family(name: str, options: Mapping[str, Any]) -> tuple[str, Family, dict[str, Any]]:
    """A model's name and family, and the options that the family does not already hold."""
    options = dict(options)
    if is_import_path(name):
        plugin = Plugin.at(name, "predict")
    elif ESTIMATOR in options:
        plugin = Plugin.of(options.pop(ESTIMATOR), "predict")
    else:
        return name.lower(), find_family(name.lower()), options
    own = {key: value for key, value in options.items() if key not in (*_BUDGETS, "transforms")}
    # A trial is recorded as JSON, so an object cannot be among its parameters.
    if objects := {key: options.pop(key) for key, value in own.items() if not is_data(value)}:
        for key, value in objects.items():
            if isinstance(value, Mapping) and "choices" in value:
                raise OptionError(
                    key, "objects cannot be searched: give each as a model of its own"
                )
        plugin = plugin.given(objects, "predict")
    return name, PluginFamily(plugin, own), options


def _unchecked_options(model: str, family: Family) -> list[str]:
    listed = family.plugin.options() if family.plugin else family.parameters
    if not (others := [name for name in family.parameters if name not in listed]):
        return []
    return [
        Note(
            "{model} does not list {others} among its options; passed on unchecked.",
            model=model,
            others=others,
        )
    ]


def _space(family: Family, options: Mapping[str, Any]) -> tuple[Space, Space]:
    """The model's search space, and its budgets."""
    stated = read_options(options, {**family.parameters, **_BUDGETS, "transforms": None})
    budgets = {name: stated.pop(name) for name in (*_BUDGETS, "transforms") if name in stated}
    for name in _BUDGETS:
        if is_searched(budgets.get(name)):
            raise OptionError(name, "give one number")
    defaults = {name: known.default for name, known in family.parameters.items() if known}
    return defaults | stated, budgets


def _binned(chains: dict[str, Steps], bins: int | None, signal: str | None) -> dict[str, Steps]:
    if bins is None:
        return chains
    texts = (f"{text}+bin(bands={bins})".removeprefix("raw+") for text in chains)
    return {text: parse_chain(text, signal) for text in texts}


def choose_candidates(
    campaign: Campaign, dataset: Dataset, source: Source, notes: list[str]
) -> list[Candidate]:
    chains, defaults = Chains(dataset, source, notes), defaults_for(dataset)
    if campaign.transforms:
        common = chains.stated(campaign.transforms, ("transforms",))
    else:
        common = chains.default(defaults.transforms)
    # What the user has stated stays as it is.
    bins = None if campaign.models or campaign.transforms else defaults.bins
    if bins:
        bands = dataset.X.shape[1]
        notes.append(
            Note(
                "At this size the default chains end by averaging the {bands:,} bands into "
                "{bins}. State `transforms` to keep them all.",
                bands=bands,
                bins=bins,
            )
        )
    # Resampling takes long for most families and selectors, so they take part only when asked for.
    resample_all = "resampling" in campaign.model_fields_set and (
        campaign.models is not None or campaign.resampling.method in ("ks", "spxy")
    )
    transforms = campaign.target_transforms and tuple(dict.fromkeys(campaign.target_transforms))
    candidates = []
    for typed, stated in (campaign.models or defaults.models).items():
        options = dict(stated)
        by_default = () if campaign.models else tuple(options.pop("target_transforms", ()))
        with source.at("models", typed):
            model, family, options = _family(typed, options)
            space, budgets = _space(family, options)
            if family.needs_place and not dataset.places.size:
                raise InputError(f"it needs place as a predictor. Set {option('interpolate')}.")
        notes += _unchecked_options(model, family)
        own = options.get("transforms")
        if own is None or (campaign.models is None and campaign.transforms):
            used = common
        elif campaign.models is None:
            used = chains.default(own)
        else:
            used = chains.stated(whole_chains(own), ("models", typed, "transforms"))
        trials = budgets.get("trials", family.trials)
        tried = transforms or by_default or None
        search_rows = budgets.get("search_rows", family.search_rows)
        for text, chain in _binned(used, bins, dataset.table.signal).items():
            resampled = resample_all or (family.resampled_by_default and not chain.is_slow)
            candidates.append(
                Candidate(
                    transform=text,
                    model=model,
                    family=family,
                    chain=chain,
                    space=space,
                    trials=trials,
                    iterations=budgets.get("iterations", None if resampled else 0),
                    target_transforms=tried,
                    search_rows=search_rows,
                    columns=chain.most_columns(dataset.X.shape[1]) + len(dataset.covariates),
                    allow_pickle=campaign.allow_pickle,
                    bands=dataset.X.shape[1],
                )
            )
    return candidates


def suited(candidates: list[Candidate], target: Target, source: Source) -> list[Candidate]:
    """The candidates that can predict this target. A family's name may depend on its kind."""
    kept = {}
    for candidate in candidates:
        if candidate.family.classes if target.classes else candidate.family.numbers:
            if name := candidate.family.name_for(bool(target.classes)):
                candidate = replace(candidate, model=name)
            kept[candidate.name] = candidate
    if not kept:
        kind = "classes" if target.classes else "numbers"
        able = {
            family.name_for(bool(target.classes)) or name: None
            for name, family in FAMILIES.items()
            if (family.classes if target.classes else family.numbers)
        }
        advice = ", ".join(able)
        raise source.error(
            ("models",), f"none of these predicts the {kind} in {target.name}; try {advice}"
        )
    stated = set(candidates[0].target_transforms or ()) - {"none"}
    if stated and not target.classes and target.y.min() < 0:
        message = (
            f"{min(stated)} needs values of 0 or more, and {target.name} has {target.y.min():g}"
        )
        raise source.error(("target_transforms",), message)
    return list(kept.values())


def choose_ensembles(campaign: Campaign, source: Source) -> dict[str, Ensemble]:
    if campaign.ensembles is None:
        return dict(ENSEMBLES)
    ensembles = {}
    for name, options in campaign.ensembles.items():
        with source.at("ensembles", name):
            if name not in ENSEMBLES:
                raise InputError(f"unknown ensemble '{name}'. {suggestion(name, ENSEMBLES)}")
            stated = read_options(options, {"members": count(None, 2)})
            if is_searched(stated.get("members")):
                raise OptionError("members", "give one number")
            ensembles[name] = replace(ENSEMBLES[name], **stated)
    return ensembles
