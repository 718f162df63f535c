#!/bin/sh
# One search over many nodes:  sbatch configs/search.slurm kernel.ir --set n=4000 --budget 20m
#
# The budget is cut to fit the time limit. A job that is requeued, or submitted again, goes on from the journal.
# Jobs that overlap, or differ in --set, each need a --journal of their own.
#SBATCH --job-name=tune
#SBATCH --nodes=8
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=30:00
#SBATCH --open-mode=append

# Only with exec does a signal from `scancel --batch` reach the ranks. `exec mpirun` works too.
exec srun --mpi=pmix --cpu-bind=none "${TUNE:-tune}" --resume "$@"
