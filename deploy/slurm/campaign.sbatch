#!/bin/sh
# Usage: sbatch campaign.sbatch CAMPAIGN.yaml --slurm workers.yaml --workers 64 [--out FOLDER]
# The driver as a job of its own. It submits the workers' jobs, and cancels them when it ends.
# Requeued or submitted again, it resumes. `terracal` must be on the PATH of the submitting shell.
#SBATCH --job-name=terracal-driver
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@60
exec terracal run "$@"
