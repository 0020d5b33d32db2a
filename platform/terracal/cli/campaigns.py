"""What the commands that run a campaign share."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terracal.cli.options import FOLDER, json_option
from terracal.cli.stopping import advising

if TYPE_CHECKING:
    from terracal.cluster import Cluster


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that say where tasks run; `command` receives them as one `cluster`."""

    @click.option(
        "--workers",
        metavar="N",
        type=click.IntRange(1),
        help="Worker processes; by default one a core.",
    )
    @click.option("--scheduler", metavar="ADDRESS|FILE", help="Use an existing Dask cluster.")
    @click.option(
        "--tls",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder with that cluster's ca.pem, cert.pem and key.pem.",
    )
    @click.option(
        "--slurm",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Start the workers as Slurm jobs, with the settings in this YAML file.",
    )
    @functools.wraps(command)
    def with_cluster(*args: Any, **given: Any) -> Any:
        from terracal.cluster import Cluster

        stated = {name: given.pop(name) for name in ("workers", "scheduler", "tls", "slurm")}
        with advising("Run the same command again to resume."):
            return command(*args, cluster=Cluster(**stated), **given)

    return with_cluster


def campaign_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that `execute` takes."""
    for option in (
        cluster_options,
        click.option("--lang", type=click.Choice(["en", "zh"]), help="The report's language."),
        json_option,
        click.option(
            "--dry-run", is_flag=True, help="Check everything; estimate time, memory and disk."
        ),
        click.option(
            "--out",
            type=FOLDER,
            help="Folder for the results; by default one under $TERRACAL_HOME.",
        ),
    ):
        command = option(command)
    return command


def _estimate(
    campaign: Path | Mapping[str, Any],
    overrides: Mapping[str, Any],
    out: Path | None,
    cluster: "Cluster",
    as_json: bool,
) -> None:
    from terracal.campaign.plan import make_plan
    from terracal.cli.display import show_estimate
    from terracal.files import to_json
    from terracal.workflows.estimate import estimate
    from terracal.workflows.output import checked

    plan = make_plan(campaign, overrides)
    if out:
        checked(plan, out)
    cost = estimate(plan, cluster)
    click.echo(to_json(cost)) if as_json else show_estimate(cost)


def execute(
    campaign: Path | Mapping[str, Any],
    overrides: Mapping[str, Any],
    *,
    out: Path | None,
    cluster: "Cluster",
    dry_run: bool,
    as_json: bool,
    lang: str | None,
) -> None:
    overrides = {**overrides, "lang": lang} if lang else overrides
    if dry_run:
        _estimate(campaign, overrides, out, cluster, as_json)
        return
    from terracal.tracking import helper

    with helper.running():  # it does its imports while this process does its own
        from terracal.campaign.plan import make_plan
        from terracal.cli.display import show_result
        from terracal.files import to_json
        from terracal.workflows.run import run_plan

        result = run_plan(make_plan(campaign, overrides), cluster, out)
    click.echo(to_json(result.summary)) if as_json else show_result(result)
