"""The process that holds a local Dask cluster for as long as its standard input stays open.

Started by `-m`, its workers import this module and not the user's script, which therefore needs no
`__main__` guard. If the driver is killed, the input closes and nothing is left running.
"""

import logging
import os
import pickle
import sys


def main(workers: int) -> None:
    import dask
    from distributed import LocalCluster
    from distributed.utils import get_mp_context

    reply = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a plug-in prints must not land in the reply
    if sys.platform == "linux":
        # Workers are forked from one process that has done the slow imports.
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
        get_mp_context().set_forkserver_preload(
            ["distributed", "optuna", "skops.io", "terracal.campaign.work"]
        )
    dask.config.set(
        {"distributed.worker.profile.enabled": False, "distributed.admin.tick.limit": "1h"}
    )
    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        # Whoever reaches a scheduler can run code, and a machine's users share loopback.
        security=True,
        memory_limit=0,
        silence_logs=logging.CRITICAL,
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        with reply:
            pickle.dump((cluster.scheduler_address, cluster.security), reply)
        sys.stdin.read()


if __name__ == "__main__":
    main(int(sys.argv[1]))
