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

stage=$(python - "${1:-${SLURM_ARRAY_TASK_ID:?name a run, or use --array}}" <<'PYTHON'
import json, sys
plan = json.load(open("work/configs/plan.json"))
runs = plan["runs"] + [{"name": name, "flag": "--study"} for name in plan["study_runs"]]
for number, run in enumerate(runs):
    if sys.argv[1] in (run["name"], str(number)):
        if not run.get("same_as"):
            print(run["name"], "" if run.get("system") else run.get("flag", "--last-only"))
        break
else:
    sys.exit(f"error: there is no run {sys.argv[1]}. `aiayn plan` lists runs 0 to {len(runs) - 1}.")
PYTHON
)
if [ -z "$stage" ]; then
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
# shellcheck disable=SC2086 # $stage holds a name and perhaps a flag.
srun --cpus-per-task="$cpus" torchrun --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "$gpus" \
    --rdzv-backend c10d --rdzv-endpoint "$first_node:$port" --rdzv-id "$SLURM_JOB_ID" \
    --max-restarts 3 stages/train.py --if-stale $stage
