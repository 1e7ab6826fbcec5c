# shellcheck shell=bash
# The checks of tests/stacks/slurm for surveys and stalls. Multiplies are paced, and a slow node is
# far under the tolerance, so that the host's other work does not change a verdict.
: "${project:?}" "${build:?}" "${scratch:?}" "${reframe:?}"
declare job # submit sets it
paced=(-n 400 --nb 32 --threads 1 --blas "$build/tests/runs/libpaced-blas.so")

# Gives the check a folder of its own, and a hetlin that is slow on the nodes that match $SLOW.
begin_paced() {
    cd "$(mktemp -d -p "$scratch")" || exit
    cat >hetlin <<END
#!/bin/bash
[[ \$SLURMD_NODENAME == \${SLOW:-none} ]] && export PACED_GFLOPS=0.04
exec "$HETLIN" "\$@"
END
    chmod +x hetlin
    export HETLIN=$PWD/hetlin PACED_GFLOPS=0.1 RANKS_PER_NODE=1 patience=120
    await nodes_are_idle
}

# expect WHAT ACTUAL WANTED
expect() {
    [[ $2 == "$3" ]] || fail "$1: got '$2', not '$3'"
}

expect_text() {
    grep -qE -- "$2" "$1" || fail "$1 does not have $2"
}

# expect_nodes CONDITION: in Python, of the nodes first and second in the latest survey.
expect_nodes() {
    python3 - "$1" <<'END' || fail "the latest survey does not have $1"
import json, sys
nodes = json.load(open("surveys/latest/record.json"))["survey"]["nodes"]
sys.exit(not eval(sys.argv[1], {node["slurm_name"]: node for node in nodes}))
END
}

expect_lists() {
    expect "the good nodes" "$(xargs <surveys/latest/good.txt)" "$1"
    expect "the bad nodes" "$(xargs <surveys/latest/bad.txt)" "$2"
}

drained_nodes() {
    sinfo --noheader --states=drain --format=%N
}

# The least count of nodes is 1, to show that the job takes more.
start_night() {
    await nodes_are_idle
    submit --nodes=1-10000 "$project/examples/slurm-survey.sh" "${paced[@]}" --tolerance 30% "$@"
}

stop_rank_on() {
    local rank
    for rank in $(pgrep -x hetlin); do
        grep -qxz "SLURMD_NODENAME=$1" "/proc/$rank/environ" && kill -STOP "$rank" && return
    done
    fail "$1 has no rank to stop"
}

stopped_ranks_are() {
    [[ $(pgrep --count --runstates T -x hetlin) == "$1" ]]
}

check_healthy_night() {
    begin_paced
    DRAIN_AT_MOST=1 start_night
    finish
    expect_lists "first second" ""
    expect "the drained nodes" "$(drained_nodes)" ""
    expect_text surveys/latest/report.txt "Verdicts: 2 sound"
    expect_text surveys/latest/nodes.csv "^second-host,sound,"
    expect_text surveys/trend.html second-host
    [[ ! -e surveys/baseline.json ]] || fail "the script accepted a baseline by itself"
}

# scrontab runs its line in a shell, with the options of the #SCRON line before it.
check_scheduled_night() {
    begin_paced
    cp "$project/examples/slurm-survey.sh" .
    local options
    read -ra options < <(sed -n 's/^#  *#SCRON //p' slurm-survey.sh)
    RANKS_PER_NODE='' submit "${options[@]}" --partition=all --chdir="$PWD" \
        --wrap "./slurm-survey.sh ${paced[*]} --tolerance 90%"
    finish
    expect_nodes "first['hardware']['ranks'] == second['hardware']['ranks'] == 2"
}

check_slow_night() {
    begin_paced
    SLOW=first start_night
    finish 4
    expect_lists second first
    expect "the drained nodes" "$(drained_nodes)" ""

    # Left to itself, Slurm would choose the first node.
    local good=surveys/latest/good.txt bad=surveys/latest/bad.txt choice
    for choice in "--exclude=$bad" "--nodefile=$good"; do
        await nodes_are_idle
        submit "$choice" --wrap "printenv SLURMD_NODENAME"
        finish
        expect "the node for $choice" "$(<"slurm-$job.out")" second
    done
    expect "mpiexec's node" "$(salloc --quiet --nodes=2 mpiexec -f "$good" -n 1 hostname)" second-host

    trap 'scontrol update NodeName=first State=RESUME' EXIT
    SLOW=first DRAIN_AT_MOST=1 start_night
    finish 4
    expect "the drained nodes" "$(drained_nodes)" first
}

check_baseline_nights() {
    begin_paced
    start_night
    finish
    cp surveys/latest/record.json accepted.json
    cp accepted.json surveys/baseline.json
    start_night
    finish
    expect_nodes "first['against_baseline'] > 0.7 and second['against_baseline'] > 0.7"

    # The peers agree, so only the baseline can show this. Two nodes are too many to drain.
    SLOW='*' DRAIN_AT_MOST=1 start_night
    finish 4
    expect_nodes "first['against_peers'] > 0.7 > first['against_baseline']"
    expect_lists "" "first second"
    expect "the drained nodes" "$(drained_nodes)" ""
    cmp accepted.json surveys/baseline.json || fail "the baseline has changed"
    expect_text surveys/trend.html "3 surveys"

    local last_night
    last_night=$(readlink surveys/latest)
    start_night --precision fp32
    finish 1
    expect "the latest survey, after one that was refused" "$(readlink surveys/latest)" "$last_night"
}

check_hung_night() {
    begin_paced
    local hung other
    for hung in second first; do
        [[ $hung == first ]] && other=second || other=first
        start_night --repeat 20 --stall-limit 5s --progress
        await grep -qs "pass 3" "slurm-$job.out"
        stop_rank_on "$hung"
        finish 3
        expect_nodes "${hung}['verdict'] == 'hung' and ${other}['passes'] >= 20"
        expect_lists "$other" "$hung"
        await stopped_ranks_are 0
    done
}

# A wrong answer decides the status, even if the verdict on its node is that it hung.
check_wrong_and_hung_night() {
    begin_paced
    # shellcheck disable=SC2016
    sed -i '1a [[ $SLURMD_NODENAME == second ]] && export FAULTY_RANK=0 || export FAULTY_RANK=-1' hetlin
    paced=("${paced[@]/paced-blas/faulty-blas}")
    FAULTY_DEPTH=32 FAULTY_ERROR=1 start_night --repeat 20s --stall-limit 5s --progress
    await grep -qs "pass 3" "slurm-$job.out"
    stop_rank_on second
    finish 2
    expect_nodes "second['verdict'] == 'hung' and first['verdict'] != 'wrong'"
}

# The first test is short, and the second would take over a minute.
check_stalled_run() {
    begin_paced
    submit --ntasks-per-node=1 "$project/examples/slurm-cpu.sh" "${paced[@]:2}" -n 200,3000 --grid 1x2 \
        --stall-limit 5s
    await grep -qs PASSED "slurm-$job.out"
    stop_rank_on second
    finish 137
    expect_text "slurm-$job.out" "rank 1 on second-host"
    expect_text "slurm-$job.out" "MPI_Abort\(MPI_COMM_WORLD, 3\)"
    expect_text "hetlin-$job.json" '"status": *"passed"'
    await stopped_ranks_are 0
}

check_suspension() {
    begin_paced
    start_night --repeat 20 --stall-limit 5s --progress
    await grep -qs "pass 2" "slurm-$job.out"
    scontrol suspend "$job"
    await stopped_ranks_are 2
    sleep 12
    scontrol resume "$job"
    finish
    expect_lists "first second" ""
}

# run_reframe STATUS OPTION...: runs the example, which must exit with that status.
run_reframe() {
    local status=0 options
    options=$(IFS=, && echo "${paced[*]}")
    cat >site.py <<'END'
site_configuration = {"systems": [{"name": "test", "hostnames": [".*"], "partitions": [
    {"name": "local", "scheduler": "local", "launcher": "mpiexec", "environs": ["builtin"]},
    {"name": "slurm", "scheduler": "squeue", "launcher": "srun", "environs": ["builtin"]},
]}]}
END
    await nodes_are_idle
    HOME=$PWD PYTHONDONTWRITEBYTECODE=1 "$reframe/bin/reframe" -C site.py --nocolor --flex-alloc-strict \
        -c "$project/examples/reframe-survey.py" -S executable="$HETLIN" -S executable_opts="$options" \
        -S num_tasks_per_node=1 -S tolerance=30 "${@:2}" --run &>reframe.out || status=$?
    expect "ReFrame's exit status" "$status" "$1"
}

check_reframe_local() {
    begin_paced
    run_reframe 0 --system test:local -S min_gflops=0.01
    expect_text reframe.out "P: lowest_rate: 0\.[01]"
    run_reframe 1 --system test:local -S min_gflops=1
    expect_text reframe.out "localhost: slow .*under --min-gflops 1\)"
    run_reframe 1 --system test:local
    expect_text reframe.out "localhost: not judged \(it has no peers"
    run_reframe 1 --system test:local -S baseline="$PWD/{no such} file"
    expect_text reframe.out "hetlin wrote no record: .*\{no such\} file"
    # The launcher puts both ranks on one node.
    run_reframe 1 --system test:local -S min_gflops=0.01 --flex-alloc-nodes=2
    expect_text reframe.out "the survey saw 1 of the job's 2 nodes"
    # The record is that of a sound node, but the status is not.
    sed -i 's/^exec \(.*\)/\1; exit 75/' hetlin
    run_reframe 1 --system test:local -S min_gflops=0.01
    expect_text reframe.out "exit status is 75"
}

check_reframe_slurm() {
    begin_paced
    run_reframe 0 --system test:slurm
    expect_text reframe.out "P: median_rate: 0\.[01]"
    expect_text reframe.out "P: median_link: [0-9.]+ GB/s"
    cp output/test/slurm/builtin/HetlinSurvey/survey.json accepted.json
    SLOW=second run_reframe 1 --system test:slurm -S baseline="$PWD/accepted.json"
    expect_text reframe.out "not sound, [12] of 2: .*second: slow .*its baseline"
}
