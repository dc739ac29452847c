#!/usr/bin/env bash
# Run on every machine, each with its own NODE_RANK. All must see the run's folder.
#   NODES=2 NODE_RANK=0 MASTER_ADDR=first-node train/multinode.sh jeva-4b --out /shared/run
# It starts a rank for each GPU. Set RANKS_PER_NODE for another number, or on a CPU.
set -euo pipefail
exec torchrun \
  --nnodes "${NODES:?the number of machines}" \
  --node_rank "${NODE_RANK:?this machine, from 0}" \
  --nproc_per_node "${RANKS_PER_NODE:-gpu}" \
  --master_addr "${MASTER_ADDR:?the address of machine 0}" \
  --master_port "${MASTER_PORT:-29500}" \
  --shutdown-timeout 300 \
  -m jeva train "$@"
