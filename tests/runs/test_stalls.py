"""The watchdog. A paced multiply that pauses stands for a rank that has stopped."""

import os
import re
import signal

import pytest
from interrupting import CHECKPOINT, Job
from launching import FOUR_CORES, launch, needs_mpich, on_ranks, preload, simulator, under
from pacing import PACED, SECOND, VirtualClock, paced
from surveying import FOR_EVER, nodes_of, on

SWEEP = "-n 100,200 --nb 16 --balance off"


def stalling(arguments, ranks, *planted, env=None, **how):
    clock = VirtualClock(0.1)
    before = nodes_of(1, "; ".join(planted or ":"))
    return launch(arguments, env, clock=clock, ranks=ranks, before=before, **how), clock


def pause(ranks, seconds=FOR_EVER, solve=1):
    return on(ranks, PACED_PAUSE=f"{solve}:{seconds}")


def warnings(run):
    return [line for line in run.err.splitlines() if "progress" in line and "warning" in line]


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
@pytest.mark.parametrize("stopped", [0, 1, 3])
def test_the_stopped_rank_is_named_once_and_the_job_ends(stopped, mpi):
    arguments = f"{SWEEP} --grid 1x4 --stall-limit 5s"
    run, clock = stalling(arguments, 4, pause([stopped]), **under(mpi))
    (message,) = run.messages
    assert run.status == 3
    assert re.findall(r"rank (\d) on node\1", message) == [str(stopped)]
    assert 5 < clock.seconds < 15
    statuses = [test["status"] for test in run.tests]
    assert statuses == (["passed"] if stopped == 0 else ["passed", "error"])
    assert "PASSED" in run.out


def test_if_rank_0_and_its_deputy_are_stopped_the_lowest_other_rank_speaks():
    stopped = pause([0, 2, 4], solve=0)
    run, clock = stalling(f"{SWEEP} --grid 1x5 --stall-limit 5s", 5, stopped)
    (message,) = run.messages
    assert re.findall(r"rank (\d) on node\1", message) == ["0", "2", "4"]
    assert run.status == 3 and clock.seconds < 15


@pytest.mark.parametrize(
    "command",
    [
        "tune -n 200 --budget 1h -o tuned.dat",
        "faults -n 100 --precision fp64 --trials 5",
        "selftest --precision fp64",
        "plan -n 1s",
    ],
)
def test_every_command_that_solves_is_watched(command):
    run, _ = stalling(f"{command} --stall-limit 1s", 2, pause([1], solve=0), record=False)
    assert run.status == 3
    assert "rank 1 on node1 does not answer" in run.messages[0]


def test_without_a_limit_a_stall_is_only_reported():
    run, _ = stalling(f"{SWEEP} --grid 1x2", 2, pause([0], seconds=100))
    assert (run.status, run.messages) == (0, [])
    stalled, recovered = warnings(run)
    assert "rank 0 on node0 does not answer" in stalled and "again" in recovered


def test_a_job_that_is_still_stalled_at_its_time_limit_ends():
    run, clock = stalling(f"{SWEEP} --grid 1x2 --time-limit 20s", 2, pause([1]))
    assert run.status == 3 and 20 < clock.seconds < 25
    assert len(warnings(run)) == 1 and run.messages[0].endswith("--time-limit ends it")


def test_a_job_that_is_suspended_as_a_whole_has_not_stalled():
    late = pause([1], seconds=1000.5)
    run, clock = stalling(f"{SWEEP} --grid 2x1 --stall-limit 2s", 2, pause([0], 1000), late)
    assert clock.seconds > 1000
    assert (run.status, warnings(run)) == (0, [])


@pytest.mark.parametrize("options", ["", "--guard", CHECKPOINT])
def test_ranks_that_sit_out_wait_for_as_long_as_one_works(options):
    slow = on([0], PACED_GFLOPS=0.005)
    run, clock = stalling(f"-n 300 --nb 4 --grid 1x1 --stall-limit 1s {options}", 3, slow)
    assert clock.seconds > 3
    assert (run.status, warnings(run), "unmatched" in run.err) == (0, [], False)


@pytest.mark.gpu
@pytest.mark.parametrize("ranks", [1, 3])
def test_a_rank_whose_gpu_hangs_is_named(ranks):
    last = ranks - 1
    arguments = f"{SWEEP} --grid 1x{ranks} --split 1 --stall-limit 1s"
    run, _ = stalling(arguments, ranks, on([last], CUDASIM_FAIL="hang"), env=simulator())
    assert run.status == 3
    assert f"the GPU of rank {last} on node{last} has not finished" in run.messages[0]


@pytest.mark.gpu
def test_on_the_real_clock_a_compute_thread_that_hangs_is_named():
    env = simulator() | paced(100) | FOUR_CORES | {"PACED_DEPTH": 16, "PACED_UPDATE_GFLOPS": 1e-9}
    run = launch(f"{SWEEP} {PACED} --host-cores 1 --split 0 --panel cpu --stall-limit 3s", env)
    assert run.status == 3 and "a compute thread of rank 0" in run.messages[0]


def test_on_the_real_clock_a_disk_that_hangs_is_named():
    arguments = (
        f"-n 500 --nb 16 --repeat 1h {CHECKPOINT} --checkpoint-every 0.001s --stall-limit 3s"
    )
    run = launch(arguments, {"KILLING_STEP": 1, "KILLING_WAITS": 1}, before=preload("killing"))
    assert run.status == 3 and "the checkpoint's disk of rank 0" in run.messages[-1]


def test_on_the_real_clock_a_lone_rank_that_is_blocked_ends_itself():
    env = paced(100) | FOUR_CORES | {"PACED_PAUSE": f"0:{FOR_EVER}"}
    run = launch(f"{SWEEP} {PACED} --stall-limit 3s", env)
    assert run.status == 3
    assert re.match(r"hetlin: rank 0 on \S+ has been blocked", run.messages[0])


def test_on_the_real_clock_a_rank_that_never_ends_mpi_ends_the_job():
    arguments = "-n 29 --stall-limit 3s --min-gflops 1e9"
    run = launch(arguments, ranks=2, before=on_ranks([1], preload("unending")))
    assert (run.status, run.tests[0]["status"]) == (4, "passed")
    assert "MPI has not ended" in run.messages[-1]


def test_an_mpi_that_does_not_start_is_reported():
    before = on_ranks([1], f"export UNENDING_START=1; {preload('unending')}")
    with Job("-n 29", ranks=2, before=before, clock=(clock := VirtualClock(1))) as job:

        def has_warned():
            clock.times.of_rank[0] += SECOND
            return "MPI has not started" in job.err.read_text()

        job.wait_until(has_warned, lets_time_pass=False)


@needs_mpich
def test_on_the_real_clock_a_job_ends_although_one_of_its_processes_is_stopped():
    with Job("-n 1000 --nb 16 --grid 1x2 --repeat 1h --stall-limit 3s", ranks=2) as job:
        job.wait_for("PASSED")
        os.kill(job.rank(0), signal.SIGSTOP)
        run = job.finish()
    assert run.status == 3 and run.messages
