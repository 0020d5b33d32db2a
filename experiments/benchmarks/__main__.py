"""The benchmarks' one entry point: `python -m experiments.benchmarks --help`."""

import platform
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
import psutil

from .bench import Bench
from .measure import BenchmarkError
from .rows import Markdown, seconds
from .spectra import Size

SIZES = ("65x2000", "426x924", "4260x924", "20000x2151")


@dataclass(frozen=True)
class Job:
    module: str
    what: str
    sizes: tuple[str, ...] = ()  # none if the job takes no size
    needs: str = ""  # what a checkout lacks, so that the job runs only when named


_SLOWEST_SIZES = ("60x700", "500x700", "5000x700")
# Each is the function of that name in its module, which is imported only if the job runs.
JOBS = {
    "sweep": Job("methods", "RM-KS with PLS, beside ikpls and GridSearchCV", SIZES),
    "selection": Job("methods", "Kennard-Stone, beside the kennard-stone package", SIZES),
    "svr_grid": Job("methods", "SVR's full grid, beside GridSearchCV"),
    "cars": Job("bands", "the band selectors, and CARS beside a loop over ikpls", SIZES[:2]),
    "pairs": Job("bands", "the search of two-band indices, beside NumPy", ("426x2151",)),
    "band_example": Job("bands", "the example campaign of band selection"),
    "script": Job("campaigns", "SVR, RF and ANN, beside a user's script", ("real", *SIZES)),
    "nirs4all": Job("campaigns", "a PLS grid, beside nirs4all", SIZES),
    "startup": Job("workflow", "--help, and a small campaign with its rerun and predictions"),
    "pls": Job("workflow", "100 RM-KS iterations of PLS; rerun; predict", SIZES),
    "default": Job("workflow", "the default campaign; rerun; predict", ("real", *SIZES)),
    "convert": Job("files", "reading and converting a table", SIZES),
    "asd": Job("files", "converting a folder of ASD files"),
    "cube": Job("files", "predicting a hyperspectral cube"),
    "kriging": Job("maps", "a map of 4 million cells from 500 sites, beside PyKrige"),
    "risk_map": Job("exceedance", "classes, probabilities and areas of 4 million cells"),
    "jura": Job("maps", "seven metals from place alone, beside PyKrige", needs="--data"),
    "cadmium": Job("workflow", "the cadmium paper's 5 transforms by 1,000 iterations", SIZES[1:2]),
    "demo_size": Job("footprint", "the demo's model and home, and its rows a second"),
    "iterations": Job("footprint", "the home of 10,000 iterations of PLS", ("real",)),
    "commands": Job("commands", "each command that no other job runs", SIZES[1:2]),
    "grading": Job("grading", "grade and pollution, beside pandas"),
    "riparian": Job("river", "riparian densities, beside a distance transform a site"),
    "segment": Job("river", "segmentation of the simulated river", needs="PyTorch"),
    "impute": Job("imputing", "filling pH in the bundled table, or in --data"),
    "report": Job("reporting", "the report's time and size", SIZES[:1]),
    "tracking": Job("reporting", "the demo with MLflow and without"),
    "speedup": Job("scaling", "two workers against one"),
    "driver": Job("scaling", "the driver's and the scheduler's CPU time a task"),
    "many_splits": Job("scaling", "memory and queue length for 100,000 splits"),
    "slowest": Job("slowest", "every family and transform on each kind of data", _SLOWEST_SIZES),
    "shortcuts": Job("shortcuts", "the shortcuts' cost in RMSE, on soil spectra", needs="--data"),
    "accuracy": Job("accuracy", "RMSEs on a folder of public sets", needs="--data"),
    "corn": Job("bands", "PLS after each selector, on corn", needs="--data"),
    "flattery": Job("bands", "bands selected on all rows, and in each fold", needs="--data"),
    "moisture": Job("bands", "a dry-soil model on wet scans, with EPO and without", needs="--data"),
    "instruments": Job("bands", "standardisation between corn's instruments", needs="--data"),
    "masking": Job("imputing", "imputation's RMSE on NEON horizons", needs="--data"),
    "honesty": Job("honesty", "stated errors, beside those on hidden rows", needs="--data"),
    "retraining": Job("retraining", "promotions in simulated histories", needs="--data"),
}


def hardware(cores: int) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    libraries = ("terracal", "numpy", "scikit-learn", "optuna", "mlflow", "ikpls")
    return (
        f"{next(names, platform.machine())}, {cores} of {psutil.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB; load {psutil.getloadavg()[0]:.1f} at the "
        f"start. Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in libraries)
        + "."
    )


def run_job(name: str, sizes: tuple[Size, ...], settings: dict[str, Any]) -> bool:
    """Print the job's rows, each size from a new folder and home. False if any failed."""
    job, passed = JOBS[name], True
    table = Markdown(f"{name}: {job.what}")
    cases = [(size,) for size in sizes or map(Size.parse, job.sizes)] if job.sizes else [()]
    for case in cases:
        label, start = " at ".join([name, *map(str, case)]), time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder), **settings)
            bench.new_home()
            try:
                module = import_module(f".jobs.{job.module}", __package__)
                for row in getattr(module, name)(bench, *case):
                    table.add(row)
            except Exception as error:  # an hour of other rows should not depend on this one
                traceback.print_exc(0 if isinstance(error, BenchmarkError) else None)
                table.add({"Failed": label, "Why": str(error).partition("\n")[0]})
                passed = False
        click.echo(f"{label} took {seconds(time.perf_counter() - start)}", err=True)
    return passed


_LISTED = "\b\n" + "\n".join(
    f"{name:12}{job.what}" + (job.needs and f" (needs {job.needs})") for name, job in JOBS.items()
)


@click.command(epilog=_LISTED)
@click.argument("jobs", nargs=-1, type=click.Choice(JOBS), metavar="[JOB]...")
@click.option(
    "--size",
    "sizes",
    multiple=True,
    type=Size.parse,
    metavar="ROWSxBANDS|real",
    help="In place of each job's own sizes. Repeatable.",
)
@click.option(
    "--through",
    multiple=True,
    type=click.Choice(["cli", "api"]),
    default=["cli", "api"],
    help="Only the command line, or only the Python API.",
)
@click.option(
    "--count",
    type=click.IntRange(1),
    help="In place of a job's own number of iterations, trials, files, rows, sites or tasks.",
)
@click.option("--limit", default=300.0, show_default=True, help="Seconds for a peer's command.")
@click.option(
    "--data",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="Real data, for the jobs that name it.",
)
@click.option(
    "--cache",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=Path.home() / ".cache/terracal-benchmarks",
    help="For simulated tables and nirs4all. [default: ~/.cache/terracal-benchmarks]",
)
def main(jobs: tuple[str, ...], sizes: tuple[Size, ...], **settings: Any) -> None:
    """Run the JOBs, or all that need nothing more, and print Markdown tables.

    It uses the cores that it may run on, so `taskset` sets them. It exits 1 if a command fails or
    an answer differs from a peer's.
    """
    for name in jobs:
        if JOBS[name].needs == "--data" and not settings["data"]:
            raise click.UsageError(f"{name} needs --data")
    settings["cache"].mkdir(parents=True, exist_ok=True)
    settings["cores"] = len(psutil.Process().cpu_affinity())
    print(hardware(settings["cores"]), flush=True)
    names = jobs or [name for name, job in JOBS.items() if not job.needs]
    passed = [run_job(name, sizes, settings) for name in names]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
