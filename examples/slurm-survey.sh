#!/bin/bash
# A nightly check of nodes of one kind: sbatch --partition=cpu slurm-survey.sh [OPTION...]
#
# The options are those of hetlin survey, and the job exits with its status. To run it at two every
# night, have cron call sbatch, or add this with scrontab -e, which does not read the #SBATCH lines:
#
#   #SCRON --partition=cpu --nodes=2-10000 --exclusive --mem=0 --time=15 --chdir=/shared/checks
#   0 2 * * * ./slurm-survey.sh
#
# When you are satisfied with a survey, copy its record.json to surveys/baseline.json. The script
# never does that, since a node that lost 1% every night would always pass against the night before.
#
# The job takes all the nodes that are free when it starts. --ntasks-per-node here would limit them.
#SBATCH --nodes=2-10000
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=00:15:00
set -u

hetlin=${HETLIN:-hetlin}
ranks_per_node=${RANKS_PER_NODE:-2} # one for each GPU, or else for each socket
surveys=${SURVEYS:-surveys}         # all the nodes must see this folder
nights_on_page=30
# Set this above 0 to drain the nodes at fault, which needs a Slurm administrator's rights. If there
# are more of them, none is drained: the cause is then likely to be one that they share.
drain_at_most=${DRAIN_AT_MOST:-0}

night=$(date --utc +%Y-%m-%dT%H%M%SZ)-$SLURM_JOB_ID
tonight=$surveys/$night
mkdir -p "$tonight" || exit 1
if [[ -e $surveys/baseline.json ]]; then
    set -- --baseline "$surveys/baseline.json" "$@"
fi

# pmi2 suits MPICH. Open MPI needs SLURM_MPI_TYPE=pmix.
srun --mpi="${SLURM_MPI_TYPE:-pmi2}" --cpu-bind=none --kill-on-bad-exit=0 --wait=60 \
    --ntasks="$((SLURM_JOB_NUM_NODES * ranks_per_node))" --ntasks-per-node="$ranks_per_node" \
    "$hetlin" survey "$@" --json "$tonight/record.json" --csv "$tonight/nodes.csv" \
    --good-hosts "$tonight/good.txt" --bad-hosts "$tonight/bad.txt" 2>&1 | tee "$tonight/report.txt"
status=${PIPESTATUS[0]}
[[ -s $tonight/nodes.csv ]] || exit "$status" # the survey did not reach its verdicts

# If a node hangs, hetlin writes its files and calls MPI_Abort. srun reports that as a SIGKILL.
if ((status == 137)); then
    if grep -q 'went wrong' "$tonight/nodes.csv"; then status=2; else status=3; fi
fi

if [[ -s $tonight/bad.txt ]] && ((drain_at_most > 0)); then
    if (($(wc -l <"$tonight/bad.txt") <= drain_at_most)); then
        scontrol update NodeName="$(paste -sd, "$tonight/bad.txt")" State=DRAIN Reason="hetlin survey $night"
    else
        echo "The nodes at fault number more than $drain_at_most, so none was drained." >&2
    fi
fi

ln -sfn "$night" "$surveys/latest"
mapfile -t records < <(printf '%s\n' "$surveys"/[0-9]*/record.json | tail -n "$nights_on_page")
"$hetlin" report "${records[@]}" -o "$surveys/trend.html"
exit "$status"
