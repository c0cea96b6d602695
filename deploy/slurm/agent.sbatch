#!/usr/bin/env bash
# One agent on one node: it joins, works, and exits when no work is left or the time limit nears.
#
#   sbatch --array=1-4 --partition=gpu --gpus-per-node=1 agent.sbatch TOKEN_FILE [AGENT_FLAGS...]
#
#   LLMFLEET           the program [llmfleet]
#   LLMFLEET_NODES     the folder of the nodes' homes [~/.local/share/llmfleet/nodes]
#   LLMFLEET_REQUEUES  how often the job queues itself again when its time is up [0]
#
#SBATCH --job-name=llmfleet
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=08:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=llmfleet-%j.log
set -euo pipefail

# Of the 180 s above. The agent must be gone by the limit, when Slurm signals its runtime too.
drain_seconds=120

token_file=${1:?name the file that holds the token from llmfleet fleet invite}
node=${SLURMD_NODENAME:?submit this script with sbatch}
# Homes are shared between nodes, but an identity and an outbox are one machine's.
home=${LLMFLEET_NODES:-$HOME/.local/share/llmfleet/nodes}/$node
(umask 077 && mkdir -p "$home")

"${LLMFLEET:-llmfleet}" agent --home "$home" --join-file "$token_file" --name "$node" \
    --exit-when-idle "${@:2}" &
agent=$!

warned_at=
trap 'warned_at=$SECONDS' USR1
# Slurm sends TERM to the agent too, and a second one would end it before it has reported its job.
trap '' TERM
# A trapped signal ends this wait early.
wait "$agent" || true

if [[ $warned_at ]]; then
    echo "The time limit is near: draining."
    kill -USR1 "$agent" || true
    while kill -0 "$agent" 2>/dev/null && ((SECONDS - warned_at < drain_seconds)); do sleep 1; done
    kill -TERM "$agent" 2>/dev/null || true
fi
trap '' USR1
wait "$agent"

if [[ $warned_at ]] && ((${SLURM_RESTART_COUNT:-0} < ${LLMFLEET_REQUEUES:-0})); then
    # The bare id of an array's last task would requeue the whole array.
    task=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
    scontrol requeue "${task:-$SLURM_JOB_ID}"
fi
