"""Which bands or columns of a table are the predictors."""

from dataclasses import dataclass

import numpy as np

from terracal.arrays import Floats
from terracal.campaign.independence import require_filled
from terracal.campaign.settings import Campaign, DataSettings
from terracal.data import Table
from terracal.data.geo.locations import coordinate_columns, locate
from terracal.data.predictors import (
    Covariate,
    band_named,
    category_levels,
    covariate_values,
    holds_dates,
    predictor_name,
    predictor_numbers,
)
from terracal.data.quality.identifiers import is_identifier
from terracal.errors import InputError, option
from terracal.models.tuning.covariates import MOST_LEVELS
from terracal.notes import Note, sentences

# No common spectrometer reports nanometres above this, and none stops below it in wavenumbers.
_HIGHEST_NANOMETRES = 3000
_ROWS_A_LEVEL = 5  # with fewer on average, a text column is taken for remarks or names


@dataclass(frozen=True, eq=False)
class Predictors:
    """The columns that a chain transforms, and the covariates beside them."""

    X: Floats
    wavelengths: Floats | None
    features: list[str]
    covariates: list[Covariate]
    covariate_values: Floats


def _ranges(table: Table, data: DataSettings) -> list[Floats]:
    """The range to keep and those to leave out, in the unit of the table's axis."""
    ranges = [
        np.array(ends, float)
        for ends in (data.wavelengths or (0, np.inf), *data.exclude_wavelengths)
    ]
    unit, first, last = data.wavelength_unit, table.wavelengths[0], table.wavelengths[-1]
    if unit is None or unit == table.axis:
        return ranges
    if table.axis is None:
        if (last <= _HIGHEST_NANOMETRES) == (unit == "nm"):
            return ranges
        raise InputError(
            f"The campaign's wavelengths are in {unit}, and {table.source} has bands from "
            f"{first:g} to {last:g} in no stated unit. Set {option('axis')} to nm or cm-1."
        )
    with np.errstate(divide="ignore"):
        return [1e7 / ends for ends in ranges]


def _spectra(table: Table, data: DataSettings, notes: list[str]) -> tuple[Floats, Floats]:
    """The bands that the campaign keeps, and their wavelengths."""
    axis, (wanted, *unwanted) = table.wavelengths, _ranges(table, data)
    kept = (axis >= wanted.min()) & (axis <= wanted.max())
    for ends in unwanted:
        kept &= (axis < ends.min()) | (axis > ends.max())
    unit = f" {table.axis}" if table.axis else ""
    if not kept.any():
        stated = f", in {data.wavelength_unit}," if data.wavelength_unit else ""
        raise InputError(
            f"{table.source} has bands from {axis[0]:g} to {axis[-1]:g}{unit}, and the campaign's "
            f"wavelengths{stated} leave none of them."
        )
    if not kept.all():
        notes.append(
            Note(
                "The campaign's wavelengths leave out {count:,} of the {total:,} bands. The "
                "rest run from {first:g} to {last:g}{unit}.",
                count=(~kept).sum(),
                total=len(axis),
                first=axis[kept][0],
                last=axis[kept][-1],
                unit=unit,
            )
        )
    X = table.spectra if kept.all() else table.spectra[:, kept]
    if (holes := ~np.isfinite(X)).any():
        row, band = divmod(int(holes.argmax()), X.shape[1])
        wavelength = float(axis[kept][band])
        where, text = table.spectral_text.get(row, (None, ""))
        found = f"'{text}' is not a number" if where == wavelength else "the cell holds no number"
        raise InputError(
            f"{table.place(row, wavelength)}: {found}. Correct it, exclude the id, or leave the "
            f"band out ({int(holes.any(axis=1).sum())} of {len(X)} spectra are incomplete)."
        )
    return np.ascontiguousarray(X), axis[kept]


def _unclaimed(table: Table, campaign: Campaign, targets: list[str]) -> list[str]:
    """The columns that have no role in the campaign."""
    data = campaign.data
    roles = [table.id_column, data.group, data.time, data.weights, campaign.assessment.column]
    roles += [*targets, *(data.coordinates or ()), *data.covariates, *data.categories]
    taken = {predictor_name(table, name) for name in roles if name}
    if data.interpolate:  # the same places in another system
        taken |= coordinate_columns(table.columns)
    return [name for name in table.columns if name not in taken]


def likely_covariates(table: Table, campaign: Campaign, targets: list[str]) -> list[str]:
    """The text columns without a role that hold dates, or a few values many times each."""

    def is_likely(name: str) -> bool:
        filled = (table.text(name) != "").sum()
        if table.is_numeric(name) or 2 * filled < len(table):
            return False
        most = min(MOST_LEVELS, filled // _ROWS_A_LEVEL)
        return holds_dates(table, name) or 1 < len(category_levels(table, name)) <= most

    return list(filter(is_likely, _unclaimed(table, campaign, targets)))


def _default_features(
    table: Table, campaign: Campaign, targets: list[str], whole: Table, notes: list[str]
) -> list[str]:
    data = campaign.data
    numeric = list(filter(table.is_numeric, _unclaimed(table, campaign, targets)))
    ids = [name for name in numeric if is_identifier(whole, name)]
    left_out = [Note("Left out as row numbers or ids: {names}.", names=ids)] * bool(ids)
    if text := likely_covariates(table, campaign, targets):
        left_out.append(
            Note(
                "Text is used only if {option} names it: {names}.",
                option=option("covariates"),
                names=text,
            )
        )
    if names := [name for name in numeric if name not in ids]:
        advice = Note("Set {option} to choose others.", option=option("features"))
        notes.append(sentences(Note("Predictors: {names}.", names=names), *left_out, advice))
    elif not (data.covariates or data.categories or data.interpolate):
        raise InputError(
            sentences(
                f"{table.source} has no wavelengths, and no other column of numbers.", *left_out
            )
            + f" To use one all the same, name it in {option('features')}." * bool(ids)
        )
    return names


def _covariate(table: Table, name: str, coded: bool, notes: list[str]) -> Covariate:
    if band_named(table, name) is not None:
        return {"name": name, "kind": "number"}
    filled = np.flatnonzero(table.text(name) != "")
    if not coded and (table.is_numeric(name) or not len(filled)):
        return {"name": name, "kind": "number"}
    if not coded and holds_dates(table, name):
        notes.append(Note("The dates in {name} give the season as a predictor.", name=name))
        return {"name": name, "kind": "season"}
    levels = category_levels(table, name)
    if len(levels) > max(2, len(filled) * 2 // 3):
        raise InputError(
            f"{table.place(filled[0], name)}: '{table.text(name)[filled[0]][:40]}' is "
            f"{'a code' if coded else 'not a number'}, and the column's {len(levels):,} values in "
            f"{len(filled):,} rows are too many for a category."
        )
    note = Note("{name} is a category with {count:,} levels.", name=name, count=len(levels))
    rare = Note("Only the {most} commonest are told apart.", most=MOST_LEVELS)
    notes.append(sentences(note, rare) if len(levels) > MOST_LEVELS else note)
    return {"name": name, "kind": "category", "levels": levels}


def _place(table: Table, data: DataSettings) -> list[Covariate]:
    located = data.interpolate and locate(table, coordinates=data.coordinates, crs=data.crs)
    if not located:
        return []
    for name, values in zip(located.names, (located.x, located.y), strict=True):
        require_filled(table, name, np.isnan(values), "place is a predictor")
    return [{"name": name, "kind": located.kind} for name in located.names]


def choose_predictors(
    table: Table, campaign: Campaign, targets: list[str], whole: Table, notes: list[str]
) -> Predictors:
    """`whole` has every row that was read, as row numbers count them."""
    data = campaign.data
    spectral = bool(len(table.wavelengths)) and data.features is None
    if not spectral and (data.wavelengths or data.exclude_wavelengths):
        raise InputError(f"{table.source}: wavelengths are set, but the predictors are no spectra.")
    typed = data.features or []
    if data.features is None and not spectral:
        typed = _default_features(table, campaign, targets, whole, notes)
    place, coded = _place(table, data), set(map(table.name, data.categories))
    typed = [*typed, *data.covariates, *data.categories]
    names = dict.fromkeys(predictor_name(table, name) for name in typed)
    if leaked := names.keys() & {*targets}:
        raise InputError(f"'{min(leaked)}' is a target, so it cannot be a feature too.")
    own = (name for name in names if name not in [each["name"] for each in place])
    covariates = [*(_covariate(table, name, name in coded, notes) for name in own), *place]
    features = [each["name"] for each in covariates if each["kind"] == "number" and not spectral]
    covariates = [each for each in covariates if each["name"] not in features]
    if spectral:
        X, wavelengths = _spectra(table, data, notes)
    elif features or covariates:
        columns = (predictor_numbers(table, name) for name in features)
        X, wavelengths = np.column_stack([np.empty((len(table), 0)), *columns]), None
    else:
        raise InputError(f"{option('features')} is empty, and there is no other predictor.")
    values = covariate_values(table, covariates)
    if gaps := int(np.isnan(values).sum() + (0 if spectral else np.isnan(X).sum())):
        notes.append(
            Note(
                "{gaps} empty predictor cells are filled with each split's training median.",
                gaps=gaps,
            )
        )
    return Predictors(X, wavelengths, features, covariates, values)
