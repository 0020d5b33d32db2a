"""A client of a local or an existing Dask cluster."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from terracal.errors import CampaignError, InputError

if TYPE_CHECKING:
    from distributed import Client

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Cluster:
    """Where tasks run: on the `scheduler`'s workers, or else on `workers` local processes."""

    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise InputError(
                "Give workers or a scheduler, not both: a scheduler has its own workers."
            )
        if self.workers is not None and self.workers < 1:
            raise InputError(f"There must be at least 1 worker, not {self.workers}.")

    @property
    def local_workers(self) -> int:
        from dask.system import CPU_COUNT

        return self.workers or CPU_COUNT

    @contextmanager
    def connect(self, tasks: int) -> Iterator["Client"]:
        """A client. No more local workers are started than there are `tasks`."""
        if self.scheduler is None:
            with _local(min(self.local_workers, tasks)) as client:
                yield client
            return
        from distributed import Client

        try:
            client = Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach the Dask scheduler {self.scheduler}: {error}") from None
        with client:
            yield client


@contextmanager
def _local(workers: int) -> Iterator["Client"]:
    # Workers must find the plug-ins that the driver found.
    paths = os.pathsep.join(path or "." for path in sys.path)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "terracal.campaign._local_host", str(workers)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": paths},
        start_new_session=True,  # Ctrl-C is for the driver, which then closes the cluster
    ) as host:
        from distributed import Client

        assert host.stdout is not None
        try:
            address, security = pickle.load(host.stdout)
        except EOFError:
            raise CampaignError("The local Dask cluster did not start.") from None
        with Client(address, security=security, set_as_default=False) as client:
            yield client
