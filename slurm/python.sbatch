#!/bin/bash
# A Python program, with a rank for each GPU of several nodes.
#
#   sbatch python.sbatch [SCRIPT ARGUMENT...]

# ---- Edit from here
##SBATCH --partition=gpu
#SBATCH --nodes=2 --ntasks-per-node=4 --gres=gpu:4 --cpus-per-task=4
#SBATCH --time=00:30:00
#SBATCH --output=%j.out --error=%j.err

# module load openmpi hdf5 cuda python # Those that Shardwise was installed with.
# source ~/venv/bin/activate
# export SLURM_MPI_TYPE=pmix # If the site's default does not start your MPI; see `srun --mpi=list`.
(($#)) || set -- standardise.py # From apps/examples/python.
# ---- to here.

ulimit -S -s hard -l hard # As much stack and locked memory as the site allows.
export SHARDWISE_DEVICE=${SHARDWISE_DEVICE:-gpu} # Fail, rather than fall back to the CPU.
export PYTHONUNBUFFERED=1 # Or a job that is ended loses what it has printed.
exec srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit python3 "$@"
