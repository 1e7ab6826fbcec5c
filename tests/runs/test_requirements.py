"""--min-gflops and --tolerance in a run."""

import json
from pathlib import Path

import pytest
from launching import launch, simulator, write_input
from pacing import VirtualClock
from surveying import nodes_of, on

RANKS = "-n 400 --nb 16 --grid 1x3 --balance off"


def paced_run(arguments, slow=1.0, ranks=3):
    before = nodes_of(1, on([1], PACED_GFLOPS=0.1 * slow))
    return launch(arguments, clock=VirtualClock(0.1), ranks=ranks, before=before, statuses=True)


@pytest.mark.parametrize("least, status", [(0.09, 0), (0.2, 4)])
def test_the_best_score_must_reach_the_minimum(least, status):
    run = paced_run(f"-n 400,1 --nb 16 --min-gflops {least}", ranks=1)
    assert (run.status, len(run.messages)) == (status, status // 4)
    assert run.tests[0]["settings"]["min_gflops"] == least


def test_every_other_status_outranks_4():
    assert launch("-n 100,9000000 --min-gflops 1e9").status == 1
    write_input({13: 1e-9})
    assert launch("--min-gflops 1e9").status == 2


@pytest.mark.gpu
def test_a_simulated_score_reaches_no_minimum():
    run = launch("-n 100 --min-gflops 0.000001", simulator())
    assert run.status == 4 and "no test has a measured score" in run.messages[0]


@pytest.mark.parametrize(
    "slow, options, status, is_named",
    [
        (0.93, "", 0, False),
        (0.93, "--tolerance 5%", 4, True),
        (0.7, "", 0, True),
        (0.7, "--tolerance 40%", 0, False),
    ],
)
def test_the_tolerance_replaces_the_usual_one(slow, options, status, is_named):
    run = paced_run(f"{RANKS} {options}", slow)
    assert (run.status, "Slow: rank 1 on node1" in run.out) == (status, is_named)
    assert ("rank 1 on node1 ran at 93.0%" in run.err) == (status == 4)
    Path("run.json").write_text(json.dumps(run.record))
    page = launch("report run.json -o -", record=False).out
    assert ("1 rank ran at under" in page) == is_named


@pytest.mark.parametrize("options, status, verdict", [("", 0, "sound"), ("5%", 4, "slow")])
def test_a_burn_in_takes_the_tolerance_too(options, status, verdict):
    run = paced_run(f"{RANKS} --guard --repeat 3 {options and '--tolerance'} {options}", 0.93)
    found = [node["verdict"] for node in run.record["burn_in"]["nodes"]]
    assert (run.status, found) == (status, ["sound", verdict, "sound"])


def test_a_tolerance_that_judges_nothing_says_so():
    run = paced_run("-n 400 --tolerance 5%", ranks=1)
    assert run.status == 0 and "--tolerance has judged nothing" in run.err
