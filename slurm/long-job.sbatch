#!/bin/bash
# A job that outlasts the time limit. The program must write a checkpoint and exit with status 0
# after SIGUSR1, and go on from that checkpoint when it is started again in the same way.
#
#   sbatch long-job.sbatch [PROGRAM ARGUMENT...]

# ---- Edit from here
##SBATCH --partition=gpu
#SBATCH --nodes=2 --ntasks-per-node=4 --gres=gpu:4 --cpus-per-task=4
#SBATCH --time=04:00:00
# The warning comes 300 s before the limit, which must be enough for a step and a checkpoint.
# Keep the B. Without it this script never hears of the signal, and under mpirun the signal misses
# the first node and reaches the others twice.
#SBATCH --signal=B:USR1@300
#SBATCH --requeue --open-mode=append
#SBATCH --output=%j.out --error=%j.err
warned=
trap 'warned=yes' USR1 # First of all, since the warning may come while the modules load.

# module load openmpi hdf5 cuda shardwise
# export SLURM_MPI_TYPE=pmix # If the site's default does not start your MPI; see `srun --mpi=list`.
(($#)) || set -- shardwise train --x data.h5:/x --y data.h5:/y --epochs 1000 -o model.h5 --resume
# ---- to here.

ulimit -S -s hard -l hard # As much stack and locked memory as the site allows.
export SHARDWISE_DEVICE=${SHARDWISE_DEVICE:-gpu} # Fail, rather than fall back to the CPU.

# srun drops a signal that comes while it starts the ranks, so an early one is repeated.
# shellcheck disable=SC2317 # The trap calls it.
pass_on() {
  kill -USR1 "$step"
  ((SECONDS >= 60)) || while sleep 5 && kill -USR1 "$step" 2>/dev/null; do :; done &
}

# The signal comes to this script alone, and srun hands it to each rank once. A shell runs a trap
# at once only while it is in `wait`, which then returns early.
status=138 # As if the warning had ended the program, which it is then too late to start.
if [[ ! $warned ]]; then
  srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit "$@" &
  step=$!
  SECONDS=0
  trap 'warned=yes interrupted=yes; pass_on' USR1
  while :; do
    interrupted=
    wait "$step"
    status=$?
    [[ $interrupted ]] || break
  done
fi

# A rank that does not catch the warning yet dies of it (138), and srun ends the others (137, 143).
# A program that never catches it would be requeued for good, so this file counts such ends in a row.
misses=$SLURM_JOB_ID.misses
if [[ $warned && $status =~ ^(137|138|143)$ ]]; then
  echo "$status" >>"$misses"
  if (($(wc -l <"$misses") < 3)); then
    echo "Warned before the program was ready; job $SLURM_JOB_ID goes back into the queue."
    exec scontrol requeue "$SLURM_JOB_ID"
  fi
  echo "The warning ended the program three times in a row; it must catch SIGUSR1." >&2
fi
rm -f "$misses"

if [[ $warned && $status == 0 ]]; then
  echo "Stopped before the time limit; job $SLURM_JOB_ID goes back into the queue."
  exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
