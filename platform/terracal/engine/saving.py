"""A fitted candidate as the content of its file, and the training rows that such files share."""

import io

import numpy as np

from terracal.arrays import Floats, Indices
from terracal.campaign.candidates import Candidate
from terracal.campaign.cohorts import Cohort
from terracal.campaign.dataset import digest
from terracal.campaign.plan import Plan
from terracal.models import FittedCandidate
from terracal.models.tuning.covariates import Covariates, with_covariates
from terracal.serving.members import ROWS_ENDING, dump_member, dump_plugin_member
from terracal.serving.shared_rows import without_rows
from terracal.store.results import Store, encode

_HOLDING_ROWS = ("local_pls", "ridge", "krr", "gp", "relevance", "svr", "svm")
_FEWEST_BYTES = 250_000  # fewer are not worth the work at each load


def shared_rows(
    candidate: Candidate, cohort: Cohort, spectra: Floats, covariates: Covariates | None
) -> Floats | None:
    """The cohort's rows, if the candidate's models would rather be saved without them."""
    if candidate.model not in _HOLDING_ROWS or candidate.plugin_paths:
        return None
    rows = with_covariates(cohort.own_rows(spectra), covariates and covariates.among(cohort.rows))
    # A model of a long spectrum in a few bins is smaller as it is.
    worthwhile = rows.nbytes >= _FEWEST_BYTES and 4 * candidate.columns >= spectra.shape[1]
    return rows if worthwhile else None


def _key(rows: Floats) -> str:
    return digest(rows)[:24] + ROWS_ENDING


def store_shared_rows(plan: Plan, store: Store) -> set[str]:
    """Write the rows that the plan's models will share, unless they are there. Gives their keys."""
    keys, dataset = set(), plan.dataset
    for number, cohort in enumerate(plan.cohorts if dataset.wavelengths is not None else ()):
        tasks = (task for task in plan.tasks if (task.cohort, task.scheme) == (number, "final"))
        each = (shared_rows(task.candidate, cohort, dataset.X, dataset.beside) for task in tasks)
        if (rows := next((rows for rows in each if rows is not None), None)) is not None:
            keys.add(key := _key(rows))
            if key not in store:
                np.save(content := io.BytesIO(), rows)
                store.write(key, encode([{"model": content.getvalue()}]))
    return keys


def saved(
    candidate: Candidate, member: FittedCandidate, shared: Floats | None, train: Indices
) -> bytes:
    """`train` are the positions, among any `shared_rows`, of those that the member learned from."""
    if candidate.plugin_paths:
        return dump_plugin_member(member, candidate.allow_pickle)
    if shared is not None and (emptied := without_rows(member, shared[train])) is not None:
        return dump_member(emptied, {"key": _key(shared), "positions": train.tolist()})
    return dump_member(member)
