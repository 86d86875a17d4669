#!/usr/bin/env bash
# Trains one run under Slurm, on every GPU of every node that it is given. See docs/cluster.md.
# Submit it from the project's folder, with the venv active, after
# `dvc repro bpe short-data treebank`:
#
#   sbatch --nodes 2 --gpus-per-node 4 --cpus-per-task 16 cluster/train.sbatch big-en-de
#   sbatch --array 0-35 --gpus-per-node 1 cluster/train.sbatch   # by their place in `aiayn plan`
#
# A node has one task, whose CPUs serve all of its GPUs. The default suits one or two.
#
#SBATCH --job-name=aiayn
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

run=$(python - "${1:-${SLURM_ARRAY_TASK_ID:?name a run, or use --array}}" <<'PYTHON'
import json, sys
wanted = sys.argv[1]
names = [run["name"] for run in json.load(open("work/configs/plan.json"))["runs"]]
by_number = {str(number): name for number, name in enumerate(names)}
name = by_number.get(wanted, wanted)
if name not in names:
    sys.exit(f"error: there is no run {wanted}. `aiayn plan` lists runs 0 to {len(names) - 1}.")
if json.load(open(f"work/configs/job/{name}.json"))["trained_as"] == name:
    print(name)
PYTHON
)
if [ -z "$run" ]; then
    echo "This run shares the training of an earlier one, and make will take it from there."
    exit 0
fi

gpus=${SLURM_GPUS_ON_NODE:-1} cpus=${SLURM_CPUS_PER_TASK:-4}
if ((cpus < 2 * gpus)); then
    echo "warning: $gpus GPUs will wait for $cpus CPUs. Submit with --cpus-per-task $((4 * gpus))." >&2
fi

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
port=$((20000 + SLURM_JOB_ID % 10000)) # Jobs may share a node.

# Without this, workers that torchrun restarts meet their predecessors' addresses.
export TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1
# Some versions of srun do not take the number of CPUs from sbatch.
srun --cpus-per-task="$cpus" torchrun --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "$gpus" \
    --rdzv-backend c10d --rdzv-endpoint "$first_node:$port" --rdzv-id "$SLURM_JOB_ID" \
    --max-restarts 3 stages/train.py --if-stale "$run"
