"""Solves whose host matrix is pinned in several pieces."""

from pathlib import Path

import pytest
from answers import solve
from interrupting import CHECKPOINT, stop_midway
from launching import NO_RACE, launch, simulator

pytestmark = pytest.mark.gpu

LOG_CALLS = "export CUDASIM_CALL_LOG=calls.$TEST_RANK"


def small_pieces(**settings):
    return simulator(pin_limit=2**20, **settings) | NO_RACE


def refusals(rank):
    """Each made the plug-in cut a range into pieces."""
    counts = dict(line.split() for line in Path(f"calls.{rank}").read_text().splitlines())
    return int(counts["cudaHostRegister"]) - int(counts["cudaHostUnregister"])


@pytest.mark.parametrize(("grid", "ranks"), [("1x1", 1), ("2x1", 2)])
def test_each_device_borrows_from_the_other(grid, ranks):
    arguments = f"-n 1000 --nb 32 --grid {grid} --gpu-memory {5000 // ranks}K --split 0.1,0.9"
    arguments += " --reproducible"  # so that the first test's rates do not move the matrix
    run = solve(arguments, small_pieces(gflops=1e4), ranks=ranks, before=LOG_CALLS, count=2)
    for index in range(ranks):
        cpu_borrows, gpu_borrows = (test["ranks"][index] for test in run.tests)
        assert 0.2 < cpu_borrows["stored_on_gpu"] < 0.6
        assert cpu_borrows["seconds"]["gpu"]["borrow"] > 0
        assert gpu_borrows["seconds"]["gpu"]["borrow"] > 0
        assert refusals(index) >= 4
    assert run.tests[0]["gpu_share"] < 0.2 and run.tests[1]["gpu_share"] > 0.8


def test_a_checkpoint_is_saved_and_resumed():
    arguments = "-n 1000 --nb 32 --gpu-memory 5M --split 0.9"
    assert stop_midway(arguments, small_pieces(gflops=0.2), before=LOG_CALLS).status == 75
    assert refusals(0) > 0
    (test,) = solve(f"{arguments} {CHECKPOINT}", small_pieces()).tests
    assert test["resumed_from_step"] > 0


def test_a_matrix_that_cannot_be_pinned_skips_only_its_test():
    run = launch("-n 900,100 --nb 32 --gpu-memory 2M", simulator(pin_limit=4e5) | NO_RACE)
    assert (run.status, [test["status"] for test in run.tests]) == (1, ["skipped", "passed"])
    assert "cudaHostRegister failed" in run.tests[0]["reason"]
    assert "cudasim:" not in run.err
