#!/bin/bash
# One sweep as a Slurm job array, merged once every shard has finished:
#
#     job=$(sbatch --parsable examples/sweep.sbatch)
#     sbatch --dependency=afterok:$job --wrap 'cheap2rich merge shard-*.h5 --out sweep.h5'
#
# A task that is requeued, or submitted again after its time limit, resumes where it stopped.
#SBATCH --job-name=cheap2rich
#SBATCH --array=0-3
#SBATCH --cpus-per-task=1
#SBATCH --time=00:10:00
#SBATCH --requeue
set -euo pipefail

export RAYON_NUM_THREADS="$SLURM_CPUS_PER_TASK"
# The shard count is written out, so that one task can be submitted again with --array=2.
cheap2rich sweep --vary s=0.03:0.09:256 --device cpu \
    --shard "$SLURM_ARRAY_TASK_ID/4" --out "shard-$SLURM_ARRAY_TASK_ID.h5"
