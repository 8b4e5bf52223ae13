#!/usr/bin/env bash
# One shard of an opdiff run, as a task of a Slurm job array. Every node must see OUT and the worker.
#
#   sbatch --array=0-15 slurm.sh 16 SEED OUT --impl burn --cases 1000000000
#
# The same line with fewer tasks, such as --array=3,7, resumes those shards. That is why the
# number of shards is an argument, and is not taken from the array.
#
#SBATCH --job-name=opdiff
#SBATCH --output=opdiff-%A-%a.log
#SBATCH --open-mode=append
#SBATCH --requeue
# Ahead of the job's time limit, so that opdiff ends with its report.
#SBATCH --signal=B:TERM@120
set -euo pipefail

if [[ $# -lt 3 || -z ${SLURM_ARRAY_TASK_ID:-} ]]; then
    echo "usage: sbatch --array=0-LAST slurm.sh SHARDS SEED OUT [FLAG OF opdiff run...]" >&2
    exit 2
fi
shards=$1 seed=$2 out=$3
shift 3

exec "${OPDIFF:-opdiff}" run --shard "$SLURM_ARRAY_TASK_ID/$shards" --seed "$seed" --out "$out" \
    --jobs "${SLURM_CPUS_PER_TASK:-1}" --resume "$@"
