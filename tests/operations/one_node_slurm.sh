#!/usr/bin/env bash
# Starts Slurm with its state in the working directory, and submits the scripts of $1/slurm.
# Run it in new network, host name and process namespaces, as test_slurm.py does.
set -euo pipefail
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, Slurm's name look-ups fail
hostname localhost
mkdir state spool
head -c 64 /dev/urandom | install -m 600 /dev/stdin munge.key
munged --force --key-file "$PWD/munge.key" --socket "$PWD/munge" --pid-file "$PWD/munge.pid" \
    --log-file "$PWD/munge.log" --seed-file "$PWD/munge.seed"

export SLURM_CONF=$PWD/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$PWD/munge
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc=$PWD/jobs.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000
PartitionName=main Nodes=localhost Default=YES
CONF
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
trap 'tail slurmctld.log slurmd.log slurm-*.out' ERR
timeout 60 sh -c 'until sinfo --noheader --states idle --format %D | grep -q 1; do sleep 0.3; done'

if terracal run slurm.yaml --slurm refused.yaml --workers 2; then exit 1; fi
sbatch "$1/slurm/campaign.sbatch" slurm.yaml --slurm workers.yaml --workers 2 --out out
# The queue empties only if the driver cancels its workers' jobs.
timeout 300 sh -c 'while squeue --noheader | grep -q .; do sleep 0.5; done'
cat slurm-*.out

cluster=$(BIND=127.0.0.1 sbatch --parsable --ntasks 3 "$1/slurm/cluster.sbatch" "$1" cluster)
timeout 200 sh -c "until [ \"\$(grep -sc 'Registered to' slurm-$cluster.out)\" = 2 ]; do sleep 0.5; done"
export TERRACAL_HOME=cluster/home
terracal submit slurm.yaml --scheduler cluster/scheduler.json --tls cluster/secrets
terracal fetch slurm --wait --out fetched
scancel "$cluster"
