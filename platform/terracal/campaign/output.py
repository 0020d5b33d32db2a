"""The folder that a user names for a campaign's results. Their own files in it are left alone."""

import shutil
import time
from collections.abc import Collection
from pathlib import Path

from terracal.campaign.plan import Plan
from terracal.errors import InputError
from terracal.files import file_name, remove_leftovers, replacing

MODEL_SHELVES = ("models", "optimistic")


def _is_model(folder: Path) -> bool:
    return (folder / "MLmodel").is_file()


def prepare(plan: Plan, out: Path) -> None:
    """Refuse, before any work, a folder in which the results would destroy something."""
    data = plan.campaign.data
    tables = {out.resolve() / name for name in ("leaderboard.csv", "predictions.csv")}
    taken = [path for path in (data.path, data.labels) if path and path.resolve() in tables]
    for shelf in MODEL_SHELVES:
        for target in plan.dataset.targets:
            folder = out / shelf / file_name(target.name)
            if folder.exists() and not _is_model(folder):
                taken += [folder] if folder.is_file() or any(folder.iterdir()) else []
    if taken:
        raise InputError(f"The results would overwrite {taken[0]}. Choose another output folder.")
    out.mkdir(parents=True, exist_ok=True)
    remove_leftovers(out, depth=2)


def set_aside(out: Path, current: Collection[Path]) -> list[str]:
    """Move other campaigns' models away, or `predict` would use them too. Returns notes."""
    earlier = [
        folder
        for shelf in MODEL_SHELVES
        for folder in sorted((out / shelf).glob("[!.]*/"))
        if _is_model(folder)
        and not any(mine.exists() and folder.samefile(mine) for mine in current)
    ]
    if not earlier:
        return []
    aside = out / "superseded" / time.strftime("%Y%m%d-%H%M%S")
    names = [folder.relative_to(out) for folder in earlier]
    for name in names:
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).rename(aside / name)
    return [f"An earlier campaign's {', '.join(map(Path.as_posix, names))} moved to {aside}."]


def publish(artifacts: Path, out: Path) -> None:
    """Copy all but the summary, which is written last to show that the rest is there."""
    for file in sorted(artifacts.rglob("*")):
        name = file.relative_to(artifacts)
        if file.is_file() and name != Path("summary.json"):
            with replacing(out / name) as draft:
                shutil.copyfile(file, draft)
