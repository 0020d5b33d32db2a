"""Which MLflow store is used, and the safe creation of the embedded one."""

import itertools
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from filelock import FileLock

from terracal.credentials import redact
from terracal.errors import CampaignError, InputError
from terracal.files import home, replacing
from terracal.tracking import relocation

if TYPE_CHECKING:
    from mlflow import MlflowClient

_CLIENT_DEFAULTS = {
    # MLflow's own wait four minutes for a server that is down. They also repeat a request that
    # timed out, which can create a run twice; the mirror looks before it tries again.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    # Or large files go straight to the server's object store, to which a client may have no route.
    "MLFLOW_ENABLE_PROXY_MULTIPART_UPLOAD": "false",
    "MLFLOW_ENABLE_PROXY_MULTIPART_DOWNLOAD": "false",
    # Standard output is for results.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_LONGEST_EXPLANATION = 300
_opened_files: dict[str, int] = {}  # by its address, the inode of each embedded database


def is_embedded() -> bool:
    return tracking_uri() == _embedded_uri()


def _database() -> Path:
    return home() / "mlflow.db"


def _sqlite_uri(database: Path) -> str:
    """SQLAlchemy decodes `%20`, and ends the path at a `?`."""
    return f"sqlite:///{database.as_posix().replace('%', '%25').replace('?', '%3F')}"


def _embedded_uri() -> str:
    return _sqlite_uri(_database())


def tracking_uri() -> str:
    """The home's own database is the embedded MLflow, however the user spells its path."""
    named = os.environ.get("MLFLOW_TRACKING_URI", "")
    file = Path(unquote(named.removeprefix("sqlite:///")))
    is_own = named.startswith("sqlite:///") and file.resolve() == _database().resolve()
    return named if named and not is_own else _embedded_uri()


def shown_uri() -> str:
    return redact(tracking_uri())


def identity() -> str:
    """Tells one MLflow from another. The embedded one stays itself when its home is moved."""
    return "embedded" if is_embedded() else shown_uri()


def _refusal(error: BaseException) -> str | None:
    """Why a server that is up has turned the request down, if it has."""
    code = getattr(error, "error_code", None)
    status = getattr(getattr(error, "response", None), "status_code", None)  # of an upload
    if code == "UNAUTHENTICATED" or status == 401:
        return (
            f"{shown_uri()} does not accept the account. Check MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD."
        )
    if code != "PERMISSION_DENIED" and status != 403:
        return None
    if "Host header" in str(error):
        return f"{shown_uri()} does not answer to that name. Its PUBLIC_HOST must give it."
    return (
        f"Access denied: {shown_uri()} does not let this account change the campaign. Its owner "
        "can allow that with `terracal share`."
    )


@contextmanager
def explaining(what: str = "MLflow") -> Iterator[None]:
    """Turn MLflow's failures into one message. Only those that may pass are a `CampaignError`."""
    from mlflow.exceptions import MlflowException
    from requests import RequestException

    try:
        yield
    except (MlflowException, RequestException) as error:
        if refusal := _refusal(error):
            raise InputError(refusal) from None
        raise CampaignError(f"{what} failed; run the command again. {explain(error)}") from None


def explain(error: BaseException) -> str:
    """One line on why MLflow failed. Its messages quote the address, password and all."""
    if said := str(error) if isinstance(error, InputError) else _refusal(error):
        return redact(said)
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    reason = " ".join(redact(str(error)).split())[:_LONGEST_EXPLANATION]
    return f"{shown_uri()}: {type(error).__name__}: {reason}"


def artifacts() -> Path:
    """The folder of the embedded MLflow's files."""
    return home() / relocation.ARTIFACTS


def lacks_files(address: str) -> bool:
    """Whether a run's or a model's folder in the embedded MLflow is gone. A server is not asked."""
    on_disk = address.startswith("file:") and is_embedded()
    return on_disk and not any(relocation.local_path(address).glob("*"))


def artifact_root() -> str | None:
    """Where artifacts go, unless a server decides. MLflow would use the working directory."""
    return (
        None
        if tracking_uri().startswith(("http:", "https:", "databricks"))
        else artifacts().as_uri()
    )


def _create(database: Path) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(_sqlite_uri(database), str(artifact_root())).engine.dispose()


def is_empty() -> bool:
    """Whether the embedded MLflow is meant, and the home has neither it nor a campaign."""
    return is_embedded() and not _database().exists() and not (home() / "campaigns").is_dir()


def require_campaigns() -> None:
    """For a command that only reads. In a wrong folder it would make an empty home."""
    if is_empty():
        raise InputError(
            f"{home()} holds no campaigns. Go to the folder in which you ran one, or set "
            "TERRACAL_HOME or MLFLOW_TRACKING_URI as it was then."
        )


@lru_cache(1)
def _turn_to(uri: str) -> None:
    """MLflow remembers where each run's files are by its id alone, which a home's copies share."""
    from mlflow.tracking._tracking_service import utils

    utils._artifact_repos_cache.clear()


def _drop_stale_connections(database: Path) -> None:
    """MLflow keeps its connections, though the home be deleted or restored under a notebook."""
    uri, file = _sqlite_uri(database), database.stat().st_ino
    if _opened_files.setdefault(uri, file) == file:
        return
    from mlflow.store.model_registry import sqlalchemy_store as registry
    from mlflow.store.tracking import sqlalchemy_store as tracking

    for engines in (tracking.SqlAlchemyStore._engine_map, registry.SqlAlchemyStore._engine_map):
        if uri in engines:
            engines[uri].dispose()
    _opened_files[uri] = file


def _open_embedded() -> None:
    """Create the database under a lock and another name: half of one cannot be opened or mended."""
    if (database := _database()).exists():
        relocation.follow_move(database)
    else:
        home().mkdir(parents=True, exist_ok=True)
        with FileLock(home() / "mlflow.lock"):
            if not database.exists():
                with replacing(database) as draft:
                    _create(draft)
    _drop_stale_connections(database)


def prepare() -> None:
    """Import MLflow and set its defaults. Nothing is written or contacted."""
    import mlflow  # noqa: F401

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for name, value in _CLIENT_DEFAULTS.items():
        os.environ.setdefault(name, value)


def client() -> "MlflowClient":
    from mlflow import MlflowClient

    prepare()
    if is_embedded():
        _open_embedded()
    _turn_to(tracking_uri())
    return MlflowClient(tracking_uri(), registry_uri=tracking_uri())


def named_experiment() -> str | None:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or None


def experiment_id(mlflow: "MlflowClient", title: str) -> str:
    """Of the experiment called `title`, unless the user has named another."""
    from mlflow.exceptions import MlflowException

    title = named_experiment() or title
    # A deleted experiment keeps its name, and restoring it would bring its runs back.
    for number in itertools.count(1):
        name = title if number == 1 else f"{title} ({number})"
        if (experiment := mlflow.get_experiment_by_name(name)) is None:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            try:
                return mlflow.create_experiment(name, artifact_root(), tags)
            except MlflowException:  # perhaps another campaign was quicker
                if (experiment := mlflow.get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage == "active":
            break
    return experiment.experiment_id


def every(search: Callable[..., Any]) -> Iterator[Any]:
    """All pages of one of the client's searches."""
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page


def runs_tagged(
    mlflow: "MlflowClient",
    experiments: list[str],
    tag: str,
    value: str,
    *,
    deleted_too: bool = False,
) -> list[Any]:
    """`value` is a key or an id, never users' text."""
    from mlflow.entities import ViewType

    view = ViewType.ALL if deleted_too else ViewType.ACTIVE_ONLY
    return list(every(partial(mlflow.search_runs, experiments, f"tags.`{tag}` = '{value}'", view)))
