#!/usr/bin/env bash
# From an environment that has jeva:  sbatch train/slurm.sbatch jeva-4b --out /shared/run
# Run `jeva data fetch` and the dry run first. For 16 GPUs, put --nodes=2 after sbatch.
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

MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=${MASTER_PORT:-29500} WORLD_SIZE=$SLURM_NTASKS

# One task a rank, so that the signal reaches the ranks themselves and no launcher cuts their save short.
# With --wait, a rank that crashes ends the others two minutes later.
srun --wait=120 bash -c 'RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID LOCAL_WORLD_SIZE=$SLURM_NTASKS_PER_NODE \
  exec python -m jeva train "$@"' jeva "$@"
status=$?

if [ "$status" -eq 143 ]; then  # stopped and saved
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
