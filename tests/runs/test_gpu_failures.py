"""GPUs that are absent or unusable, and CUDA calls that fail."""

import socket
from pathlib import Path

import pytest
from answers import solve
from launching import THOROUGH, launch, on_ranks, simulator
from pacing import VirtualClock

pytestmark = pytest.mark.gpu

HOST = socket.gethostname()[:63]
# On the virtual clock, these tests are too short for hetlin to measure the devices after them. So
# their calls are the same in every run, but for how often some wait or ask.
SWEEP = "-n 64 --nb 16 --split 0.5 --panel gpu,4"
CLOCK = VirtualClock(10)
VARYING_CALLS = {"cudaEventQuery", "cudaStreamWaitEvent"}
# After these the ranks go through the host, which test_route_choice.py tests.
FALLING_BACK = {"cudaIpcGetMemHandle", "cudaIpcOpenMemHandle"}


def calls_to_fail(**how):
    """The first, a middle and the last call of each function, on the last rank."""
    last_rank = how.get("ranks", 1) - 1
    log = f"[ $TEST_RANK = {last_rank} ] && export CUDASIM_CALL_LOG=calls"
    solve(SWEEP, simulator(), clock=CLOCK, before=log, **how)
    counts = dict(line.split() for line in Path("calls").read_text().splitlines())
    assert {"cudaMalloc", "cublasDgemm", "cusolverDnXgetrf", "cudaFree"} <= set(counts)
    return {
        name: [1] if name in VARYING_CALLS else sorted({1, (int(count) + 1) // 2, int(count)})
        for name, count in counts.items()
        if name not in FALLING_BACK
    }


def check_failure(run, name, rank):
    name = "cudaMemcpy" if name == "peer-copy" else name
    (message,) = run.messages
    assert name in message
    assert f"rank {rank} on {HOST}" in message
    assert "cudasim:" not in run.err
    statuses = [test["status"] for test in run.tests] if run.record else []
    if run.status == 1:  # the job or one test could not start
        assert statuses in ([], ["skipped", "passed"], ["passed", "skipped"])
    else:
        assert run.status == 3
        closing = statuses == ["passed", "passed"] and "End of Tests." in run.out
        opening = not statuses and "HPLinpack" not in run.out
        assert opening or closing or statuses in (["error"], ["passed", "error"])
    for test in run.tests if run.record else []:
        assert test["status"] == "passed" or name in test["reason"]


def test_every_call_fails_in_turn():
    statuses = set()
    for name, calls in calls_to_fail().items():
        for call in calls if THOROUGH else {calls[0], calls[-1]}:
            run = launch(SWEEP, simulator(fail=f"{name}:{call}"), clock=CLOCK)
            check_failure(run, name, rank=0)
            statuses.add(run.status)
    assert statuses == {1, 3}


def test_every_call_fails_on_the_second_rank():
    for name, calls in calls_to_fail(ranks=2).items():
        for call in calls[-2 if THOROUGH else -1 :]:
            fail = on_ranks([1], f"export CUDASIM_FAIL={name}:{call}")
            run = launch(SWEEP, simulator(), clock=CLOCK, ranks=2, before=fail)
            check_failure(run, name, rank=1)


@pytest.mark.quick
def test_a_failure_in_mid_run_keeps_the_earlier_results():
    run = launch("-n 3,500 --nb 8 --split 1", simulator(fail="cublasDgemm:timed:20"))
    assert run.status == 3
    assert [test["status"] for test in run.tests] == ["passed", "error"]
    assert run.out.count("PASSED") == 1


@pytest.mark.parametrize(("scene", "cause"), [("old-driver", "driver supports"), ("busy", "busy")])
def test_an_unusable_gpu_never_gives_a_cpu_score(scene, cause):
    break_it = on_ranks([1], f"export CUDASIM_FAIL={scene}")
    run = launch("-n 100", simulator(), ranks=2, before=break_it, statuses=True)
    assert (run.status, run.out) == (1, "")
    (message,) = run.messages
    assert cause in message
    assert f"rank 1 on {HOST}" in message
    assert solve("-n 100 --gpu off", simulator(fail=scene)).record["simulated"] is False


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"CUDASIM_FAIL": "no-driver"}, "no NVIDIA driver"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES is empty"),
    ],
)
def test_without_a_gpu_the_cpu_runs_unless_one_is_required(changes, cause):
    run = solve("-n 100", simulator() | changes)
    assert run.tests[0]["ranks"][0]["device"] == "cpu"
    assert cause in run.out
    run = launch("-n 100 --gpu require", simulator() | changes)
    assert run.status == 1
    (message,) = run.messages
    assert cause in message


def test_a_required_gpu_is_used():
    assert solve("-n 100 --nb 16 --split 1 --gpu require", simulator()).tests[0]["gpu_share"] == 1


def test_a_gpu_too_small_for_the_buffers_skips_that_test():
    run = launch("-n 500 --nb 256,4 --gpu-memory 300K", simulator())
    assert run.status == 1
    assert [test["status"] for test in run.tests] == ["skipped", "passed"]
    assert "of its GPU" in run.tests[0]["reason"]
