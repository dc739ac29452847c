#!/usr/bin/env bash
# From an environment that has jeva:  RUN=/shared/run sbatch train/slurm.sbatch jeva-4b
# Run `jeva data fetch` and the dry run first. For 16 GPUs, put --nodes=2 after sbatch.
# With MODEL=DIR, a finished run is exported there. With RESULTS=DIR too, that export is evaluated on SUITE.
# Five minutes before its time is up, the job saves and queues itself again. It then resumes.
#SBATCH --job-name=jeva
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-gpu=64G
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail
[ -z "${MODEL:-}" ] || : "${RUN:?MODEL needs RUN, the folder of the run}"
MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=${MASTER_PORT:-29500} WORLD_SIZE=$SLURM_NTASKS

# One task a rank, so that the signal reaches the ranks themselves and no launcher cuts their save short.
# With --wait, a rank that crashes ends the others two minutes later.
srun --wait=120 bash -c 'RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID LOCAL_WORLD_SIZE=$SLURM_NTASKS_PER_NODE \
  exec python -m jeva train "$@"' jeva "$@" ${RUN:+--out "$RUN"}
status=$?

if [ "$status" -eq 143 ]; then  # stopped and saved
  scontrol requeue "$SLURM_JOB_ID"
fi
[ "$status" -eq 0 ] && [ -n "${MODEL:-}" ] || exit "$status"

unset MASTER_ADDR MASTER_PORT WORLD_SIZE  # what follows runs on this machine alone
python -m jeva export "$RUN" --out "$MODEL" --overwrite || exit
[ -z "${RESULTS:-}" ] ||
  python -m jeva eval "${SUITE:-all}" --model "$MODEL" --nproc "$SLURM_NTASKS_PER_NODE" --out "$RESULTS"
