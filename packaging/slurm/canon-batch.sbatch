#!/bin/sh
#SBATCH --job-name=canon-batch
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=canon-batch-%A-%a.log
#
# One shard of `canon batch` for each task of a job array:
#
#   sbatch --array=0-15 --cpus-per-task=8 canon-batch.sbatch [OPTIONS] SRC DEST
#
# CANON names the program, if it is not on PATH. To run some tasks again, as with --array=3,7, set CANON_SHARDS to
# the size of the first array.
set -eu

: "${SLURM_ARRAY_TASK_ID:?submit this script with sbatch --array=0-N}"
if [ -z "${CANON_SHARDS:-}" ]; then
  if [ "$SLURM_ARRAY_TASK_MIN" != 0 ] || [ "$SLURM_ARRAY_TASK_COUNT" != $((SLURM_ARRAY_TASK_MAX + 1)) ]; then
    echo "canon-batch.sbatch: the array has to be 0-N without gaps, unless CANON_SHARDS is set" >&2
    exit 2
  fi
  CANON_SHARDS=$SLURM_ARRAY_TASK_COUNT
fi

exec "${CANON:-canon}" batch --shard "$SLURM_ARRAY_TASK_ID/$CANON_SHARDS" --jobs "${SLURM_CPUS_PER_TASK:-1}" "$@"
