"""The folder that a user names for a campaign's results. Their own files in it are left alone."""

import errno
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from terracal import windows
from terracal.campaign.plan import Plan
from terracal.engine import explanation
from terracal.errors import CampaignError
from terracal.files import file_name, home, read_json, write_json
from terracal.ownership import OutputFolder, files_in
from terracal.report.blocks import word_list
from terracal.serving.locating import is_model
from terracal.store.campaigns import CampaignFolder
from terracal.store.results import Store
from terracal.store.runs import RunFolder
from terracal.store.summary import Summary
from terracal.tracking import helper
from terracal.tracking.packaging import package
from terracal.workflows.unlisted import MODEL_SHELVES, campaign_files

_ALWAYS = ("leaderboard.csv", "predictions.csv", "report.html", "summary.json")
_SOMETIMES = ("figures", "groups.csv", "outliers.csv", *explanation.FILES)
# The longest path below an output folder, less the target's name. The home's others are shorter.
LONGEST_WITHIN = 95


@dataclass(frozen=True, repr=False)
class Output:
    summary: Summary
    leaderboard: pd.DataFrame
    out: Path


@contextmanager
def explaining_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise CampaignError(
            f"The disk is full ({error.filename or home()}). Free some space, as with "
            "`terracal clean`, and run the same command again: finished tasks are kept."
        ) from error


def output_folder(out: Path, inputs: Iterable[Path | None] = ()) -> OutputFolder:
    return OutputFolder(out, "run", inputs=inputs, unlisted=campaign_files)


def checked(plan: Plan, out: Path) -> OutputFolder:
    """Refuse, before any work, a folder in which the results would destroy something."""
    data = plan.campaign.data
    named = (path.expanduser() for path in (data.path, data.labels, data.sensor) if path)
    folder = output_folder(out, [*named, *plan.dataset.table.files])
    targets = [file_name(target.name) for target in plan.dataset.targets]
    for place in (out, CampaignFolder.of(plan.campaign.title, plan.key).out(None)):
        windows.check_length(place, LONGEST_WITHIN + max(map(len, targets)))
    folder.check(
        *_ALWAYS, *["groups.csv"] * plan.dataset.grouped, *explanation.possible_files(plan)
    )
    folder.check(*(f"{shelf}/{target}" for shelf in MODEL_SHELVES for target in targets))
    folder.check(*["outliers.csv"] * bool(plan.campaign.outliers))
    folder.check("figures/spectra.svg", "figures/correlation_matrix.svg")
    figures = [key.removeprefix("title.") for key in word_list("en") if key.startswith("title.")]
    folder.check(*(f"figures/{target}/{name}.svg" for target in targets for name in figures))
    return folder


def _copy(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, copy)


def _is_own_model(folder: OutputFolder, model: Path) -> bool:
    """A model is of no use in part, so one edited file makes all of it the user's."""
    return bool(folder.own(model)) and not folder.edited(model)


def written_files(out: Path) -> list[Path]:
    """What a campaign wrote in `out`, and the user has not edited."""
    folder = output_folder(out)
    theirs = {file.parent for file in files_in(out) if file.name == "MLmodel"}
    theirs = {model for model in theirs if not _is_own_model(folder, model.relative_to(out))}
    return [file for file in folder.own() if theirs.isdisjoint(file.parents)]


def _set_aside(folder: OutputFolder, current: Collection[Path]) -> list[str]:
    """Move other campaigns' models away, or `predict` would use them too. Returns notes."""
    out, aside = folder.path, Path("superseded", time.strftime("%Y%m%d-%H%M%S"))
    others = [
        model.relative_to(out)
        for shelf in MODEL_SHELVES
        for model in sorted((out / shelf).glob("[!.]*/"))
        if not any(model.samefile(mine) for mine in current)
    ]
    earlier = [name for name in others if _is_own_model(folder, name)]
    for name in earlier:
        with folder.drafting() as drafts:
            for file in folder.own(name):
                _copy(file, drafts / aside / file.relative_to(out))
        folder.remove(name)
    notes = [
        f"{name.as_posix()} is not this campaign's, and stays. `predict` on {out} uses it too."
        for name in others
        if name.parent.name == "models" and is_model(out / name)
    ]
    if earlier:
        names = ", ".join(map(Path.as_posix, earlier))
        notes.append(f"An earlier campaign's {names} moved to {out / aside}.")
    return notes


def publish(
    artifacts: Path, models: Mapping[str, RunFolder | Path], folder: OutputFolder
) -> list[str]:
    """Write all but the summary, and clear away an earlier campaign's output. Returns notes.

    `models` gives the recorded run of each model folder, or a download of it.
    """
    folder.check(*models)
    with folder.drafting() as drafts:
        for file in files_in(artifacts):
            if file != artifacts / "summary.json":
                _copy(file, drafts / file.relative_to(artifacts))
        for name, source in models.items():
            if isinstance(source, Path):
                shutil.copytree(source, drafts / name, copy_function=shutil.copyfile)
            else:
                helper.call(package, source.manifest, Store(), drafts / name)
        written = [folder.path / file.relative_to(drafts) for file in files_in(drafts)]
    for name in (*models, *_SOMETIMES):
        folder.remove(name, keep=written)
    return _set_aside(folder, [folder.path / name for name in models])


def finish(summary: Summary, leaderboard: pd.DataFrame, folder: OutputFolder) -> Output:
    """The summary is written last, to show that the rest is there."""
    with folder.replacing("summary.json") as draft:
        write_json(summary, draft)
    return Output(read_json(folder.path / "summary.json"), leaderboard, folder.path)
