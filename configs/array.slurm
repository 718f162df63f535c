#!/bin/sh
# One node for each of many kernels:  sbatch --array=1-"$(wc -l <kernels.txt)" configs/array.slurm kernels.txt
#
# Each line of the list holds the arguments of one search, split at spaces:  gemm.ir --set m=500 --budget 5m
# Lines may share a schedule file, so each has a journal of its own.
#SBATCH --job-name=tune
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --exclusive
#SBATCH --time=15:00
#SBATCH --open-mode=append

set -f
# shellcheck disable=SC2046 # the line is a list of words.
exec "${TUNE:-tune}" --resume --journal "$1.$SLURM_ARRAY_TASK_ID.journal" $(sed -n "${SLURM_ARRAY_TASK_ID}p" "$1")
