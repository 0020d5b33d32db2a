# One job of workers, a worker a core. Any option of dask-jobqueue's SLURMCluster may be added.
cores: 8
memory: 16GB
walltime: "12:00:00"
interface: ib0 # the network between the nodes; `ip -brief address` lists them
# queue: normal
# account: soil-lab
