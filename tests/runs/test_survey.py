"""hetlin survey, on nodes with planted faults. tests/unit/test_survey.c has the statistics."""

import csv
import json
import signal
from pathlib import Path

import pytest
from interrupting import Job
from launching import launch, mock, needs_mpich, simulator
from pacing import PACED
from pytest import approx
from surveying import (
    FOR_EVER,
    GFLOPS,
    LINK_GBS,
    SMALL,
    how_to_survey,
    on,
    reasons,
    survey,
    verdicts,
)
from test_record import SAMPLES, check_keys

pytestmark = needs_mpich

# The virtual clock charges up to 0.5 ms for a message, which is noise within a node of two ranks.
ROUGH = "--tolerance 40%"
ON_GPU = "--split 0.5 --host-cores 0"
FILES = "--csv nodes.csv --good-hosts good --bad-hosts bad"


def lines(name):
    return Path(name).read_text().splitlines()


@pytest.mark.quick
def test_healthy_nodes_are_sound_after_five_passes_and_three_rounds_of_links():
    run = survey(4, options=FILES)
    found = run.record["survey"]
    assert (run.status, verdicts(run), run.messages) == (0, ["sound"] * 4, [])
    assert (found["passes"], found["finished"], found["tolerance"]) == (5, True, 0.05)
    assert len({tuple(link["hosts"]) for link in found["links"]}) == len(found["links"]) == 6
    assert found["median_link_gbs"] == approx(LINK_GBS, rel=0.1)
    assert all(0 < node["residual"] < 16 for node in found["nodes"])
    assert (lines("good"), lines("bad")) == ([f"node{i}" for i in range(4)], [])
    assert [rank["host"] for rank in run.record["machine"]["ranks"]] == lines("good")


def test_each_fault_is_named_for_its_own_reason():
    run = survey(
        7,
        on([0], PACED_GFLOPS=0.93 * GFLOPS),
        on([2], PACED_LINK_GBS=LINK_GBS / 3),
        on([5], PACED_GFLOPS=0.97 * GFLOPS),
        on([6], HWLOC_SYNTHETIC="'numa:1(memory=900MB) core:7 pu:1'"),
        options=FILES,
    )
    assert run.status == 4
    assert verdicts(run) == ["slow", "sound", "slow link", "sound", "sound", "sound", "different"]
    assert run.record["survey"]["passes"] == 11
    assert run.record["survey"]["nodes"][0]["against_peers"] == approx(0.93, abs=0.005)
    assert "of its peers' rate" in reasons(run, 0)
    assert "its link reached 0.003" in reasons(run, 2)
    assert "MiB of memory, where 6 nodes have" in reasons(run, 6)
    assert sorted(lines("bad")) == ["node0", "node2", "node6"]
    rows = csv.DictReader(lines("nodes.csv"))
    assert {row["host"]: row["verdict"] for row in rows} == {
        f"node{i}": verdict for i, verdict in enumerate(verdicts(run))
    }
    assert reasons(run, 0) in run.out


def test_a_wrong_answer_outranks_all_else():
    faulty = f"{PACED} --on 'host=node1 --blas {mock('faulty-blas')}'"
    env = {"FAULTY_RANK": 1, "FAULTY_DEPTH": 16, "FAULTY_ERROR": 1}
    run = survey(4, on([2], PACED_GFLOPS=GFLOPS / 2), options=faulty, env=env)
    assert (run.status, verdicts(run)) == (2, ["sound", "wrong", "slow", "sound"])
    assert "1 of its 11 solves went wrong: the scaled residual was" in reasons(run, 1)


def test_the_guard_s_faults_are_wrong_answers_although_they_are_repaired():
    faulty = f"{PACED} --guard=1 --on 'host=node1 --blas {mock('faulty-blas')}'"
    run = survey(3, options=faulty, env={"FAULTY_RANK": 1, "FAULTY_DEPTH": 16, "FAULTY_ERROR": 1})
    assert (run.status, verdicts(run)) == (2, ["sound", "wrong", "sound"])
    assert "the guard found a fault" in reasons(run, 1)


def test_a_node_that_cannot_start_costs_no_other():
    run = survey(3, options="--on 'host=node0 --blas absent.so'")
    assert (run.status, verdicts(run)) == (4, ["different", "sound", "sound"])
    assert "it could not start: rank 0 on node0: " in reasons(run, 0)


@pytest.mark.parametrize("options", ["--blas absent.so", "-n 9000000"])
def test_if_no_node_can_start_the_input_is_bad(options):
    run = survey(2, options=options)
    assert (run.status, run.record) == (1, None)
    assert run.messages[0].startswith("hetlin: no node could start: ")


@pytest.mark.parametrize(
    "options, cause",
    [
        ("-n 0", "needs a matrix"),
        ("-n 100,200", "every node solves the same test"),
        ("--tolerance 5", "with its sign, such as 5%"),
        ("--tolerance 100%", "under 100%"),
        ("--baseline absent.json", "absent.json"),
        ("--bad-hosts absent/bad", "absent/bad"),
        ("--csv record.json", "name the same file"),
    ],
)
def test_bad_input_is_refused_before_any_work(options, cause):
    run = launch(f"survey {options}", ranks=2)
    (message,) = run.messages
    assert (run.status, run.out, run.record) == (1, "", None) and cause in message


@pytest.mark.parametrize(
    "options, status, verdict",
    [("", 0, "not judged"), ("--min-gflops 0.05", 0, "sound"), ("--min-gflops 0.2", 4, "slow")],
)
def test_a_lone_node_needs_a_yardstick(options, status, verdict):
    run = survey(1, options=f"{options} {FILES}")
    assert (run.status, verdicts(run)) == (status, [verdict])
    assert lines("good") == ["node0"] * (verdict == "sound")


def test_nodes_that_have_all_halved_fail_their_baseline():
    Path("first.json").write_text(json.dumps(survey(3).record))
    assert survey(3, options="--baseline first.json").status == 0
    run = survey(4, options="--baseline first.json -n 1s", gflops=GFLOPS / 2)
    assert (run.status, verdicts(run)) == (4, ["slow"] * 3 + ["sound"])
    assert run.record["survey"]["n"] == 200
    assert run.record["survey"]["nodes"][1]["against_baseline"] == approx(0.5, abs=0.01)
    assert "The baseline has no rate for 1 node." in run.out
    for options, cause in [("-n 300", "has N = 200"), ("--precision fp32", "in fp64")]:
        refused = survey(3, options=f"--baseline first.json {options}")
        assert refused.status == 1 and cause in refused.messages[0]
    assert "none of this job's hosts" in launch("survey --baseline first.json").err


def test_a_baseline_excuses_neither_an_old_fault_nor_lost_memory():
    slow = on([0], PACED_GFLOPS=GFLOPS / 2)
    Path("first.json").write_text(json.dumps(survey(3, slow).record))
    run = survey(1, slow, options="--baseline first.json")
    assert verdicts(run) == ["slow"] and "of the baseline: node1, node2." in run.out
    less = "export HWLOC_SYNTHETIC='numa:1(memory=500MB) core:3 pu:1'"
    run = survey(3, less, options="--baseline first.json")
    assert verdicts(run) == ["different"] * 3 and "in the baseline" in reasons(run, 1)


def test_a_far_slower_node_gets_a_smaller_matrix():
    run = survey(3, on([1], PACED_GFLOPS=1 / 24), options="-n 0.4s", gflops=1)
    found = run.record["survey"]
    assert verdicts(run) == ["sound", "slow", "sound"]
    assert [node["n"] / found["n"] for node in found["nodes"]] == approx([1, 0.5, 1], rel=0.05)


def test_noise_beyond_the_tolerance_is_reported_as_such():
    noisy = "export PACED_SOLVE_NOISE=0.15 PACED_SOLVE_SEED=$TEST_RANK"
    run = survey(4, noisy)
    assert (run.status, verdicts(run)) == (0, ["not judged"] * 4)
    assert "exceeds the tolerance" in reasons(run, 0) and "exceeds the tolerance" in run.out


def test_the_slower_socket_of_a_node_is_named():
    sockets = "export HWLOC_SYNTHETIC='package:2 core:1 pu:1'"
    run = survey(3, sockets, on([3], PACED_GFLOPS=GFLOPS / 2), ranks_per_node=2, options=ROUGH)
    parts = run.record["survey"]["nodes"][1]["parts"]
    assert verdicts(run) == ["sound", "slow", "sound"]
    assert {part["name"]: part["against_peers"] for part in parts} == approx(
        {"socket 0": 1, "socket 1": 0.5}, abs=0.01
    )
    assert "socket 1 ran at " in reasons(run, 1) and "socket 0" not in reasons(run, 1)


def test_a_released_survey_keeps_its_keys_and_serves_as_a_baseline():
    sample = SAMPLES / "format-1-survey.json"
    names = "export HWLOC_SYNTHETIC='package:2 core:1 pu:1' SLURMD_NODENAME=n$TEST_RANK"
    options = f"{ROUGH} --min-gflops 0.01 --baseline {sample}"
    run = survey(3, names, on([2, 3], PACED_GFLOPS=GFLOPS / 4), ranks_per_node=2, options=options)
    assert verdicts(run) == ["sound", "slow", "sound"]
    assert run.record["survey"]["nodes"][0]["against_baseline"] > 0
    check_keys(run.record, sample.name)
    assert "node1" in launch(f"report {sample} -o -", record=False).out


@pytest.mark.gpu
def test_a_node_without_its_gpu_is_different():
    run = survey(3, on([2], CUDA_VISIBLE_DEVICES=""), env=simulator(), options=ON_GPU)
    assert (run.status, verdicts(run)) == (4, ["sound", "sound", "different"])
    assert "it has no GPU, where 2 nodes have 1 GPU" in reasons(run, 2)
    assert run.record["simulated"] and "simulated" in run.out


@pytest.mark.gpu
@pytest.mark.parametrize(
    "node, failure, reason",
    [
        (0, "cublasDgemm:timed", "it failed: rank 0 on node0: cublasDgemm"),
        (1, "cublasDgemm:timed", "it failed: rank 1 on node1: cublasDgemm"),
        (1, "hang", "the GPU of rank 1 on node1 has not finished"),
    ],
)
def test_a_gpu_that_fails_or_hangs_costs_no_other_node(node, failure, reason):
    options = f"{ON_GPU} --stall-limit 1s"
    run = survey(3, on([node], CUDASIM_FAIL=failure), env=simulator(), options=options)
    assert (run.status, verdicts(run)) == (3, ["hung" if i == node else "sound" for i in range(3)])
    assert reason in reasons(run, node)


@pytest.mark.parametrize("rank", range(6))
def test_a_hung_rank_costs_no_other_node_whichever_it_is(rank):
    pause = on([rank], PACED_PAUSE=f"2:{FOR_EVER}")
    run = survey(3, pause, ranks_per_node=2, options=f"{ROUGH} --stall-limit 1s {FILES}")
    node = rank // 2
    assert (run.status, verdicts(run)) == (3, ["hung" if i == node else "sound" for i in range(3)])
    assert f"rank {rank} on node{node} does not answer" in reasons(run, node)
    assert lines("bad") == [f"node{node}"]
    assert run.out.count("Verdicts:") == run.err.count("the survey goes on without") == 1
    assert ("node2 finished the survey" in run.out) == (node == 0)


@pytest.mark.parametrize("node", [0, 1, 3])
def test_a_node_that_hangs_on_its_link_does_not_take_its_partner_along(node):
    run = survey(4, on([node], PACED_LINK_GBS=1e-12), options="--stall-limit 1s")
    assert (run.status, verdicts(run)) == (3, ["hung" if i == node else "sound" for i in range(4)])
    assert not any(link["slow"] for link in run.record["survey"]["links"])


@pytest.mark.parametrize("node", [0, 2])
def test_a_collector_that_comes_back_too_late_stays_out(node):
    run = survey(3, on([node], PACED_PAUSE="1:3"), options="--stall-limit 1s --repeat 5s")
    assert (run.status, verdicts(run)) == (3, ["hung" if i == node else "sound" for i in range(3)])
    assert run.out.count("Verdicts:") == 1


@pytest.mark.parametrize("node", [0, 1, 3])
def test_a_node_that_is_cut_off_neither_blames_nor_ends_the_others(node):
    run = survey(4, options=f"--stall-limit 0.5s --repeat 6s {FILES}", env={"PACED_LINK_CUT": node})
    assert (run.status, verdicts(run)) == (3, ["hung" if i == node else "sound" for i in range(4)])
    assert run.record["survey"]["finished"] and lines("bad") == [f"node{node}"]
    assert ("may be the one that is cut off" in run.err) == (node != 1)


@pytest.mark.gpu
def test_if_all_gpus_fail_the_error_is_printed():
    env = simulator(fail="cublasDgemm:timed")
    run = survey(3, env=env, options=f"{ON_GPU} --stall-limit 1s")
    assert run.status == 3 and "cublasDgemm" in run.messages[0]
    assert "rank 2 on node2 have failed" in run.messages[-1]


def test_if_both_collectors_hang_the_watchdog_ends_the_job():
    run = survey(3, on([0, 2], PACED_PAUSE=f"2:{FOR_EVER}"), options="--stall-limit 1s")
    assert run.status == 3
    assert "rank 0 on node0, rank 2 on node2 do not answer" in run.messages[0]
    assert not run.record["survey"]["finished"] and run.record["survey"]["passes"] > 0


def test_a_lone_node_that_hangs_is_listed_as_bad():
    pause = on([1], PACED_PAUSE=f"2:{FOR_EVER}")
    run = survey(1, pause, ranks_per_node=2, options=f"--stall-limit 1s {FILES}")
    assert (run.status, verdicts(run), lines("bad")) == (3, ["hung"], ["node0"])
    assert "rank 1 on node0 does not answer" in reasons(run, 0)


def test_a_node_that_is_only_slow_is_waited_for():
    run = survey(3, on([0], PACED_GFLOPS=GFLOPS / 10), options="-n 400 --stall-limit 2s --repeat 1")
    assert (run.status, verdicts(run)) == (4, ["slow", "sound", "sound"])
    assert run.record["survey"]["passes"] == 3


def test_a_burn_in_that_is_stopped_gives_its_verdicts_so_far():
    arguments = f"{SMALL} --repeat 1h --guard --progress {FILES}"
    with Job(arguments, **how_to_survey(3, on([1], PACED_GFLOPS=GFLOPS / 2))) as job:
        job.wait_for("pass 12,")
        job.ask(signal.SIGUSR1, rank=1)
        run = job.finish()
    assert (run.status, verdicts(run)) == (75, ["sound", "slow", "sound"])
    assert "the survey did not finish" in run.err
    assert run.err.count("pass 5,") == 1
    assert not run.record["survey"]["finished"] and len(run.record["survey"]["links"]) == 3


@pytest.mark.parametrize("name, listed", [("n$TEST_RANK", ["n0", "n1"]), ("n", ["node0", "node1"])])
def test_slurm_s_names_are_listed_if_each_node_has_its_own(name, listed):
    survey(2, f"export SLURMD_NODENAME={name}", options=FILES)
    assert lines("good") == listed
