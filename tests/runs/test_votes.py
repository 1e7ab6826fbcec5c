"""On a long row the ranks read a vote some steps after casting it, and still act together."""

import signal

import pytest
from answers import check_answer, solve
from interrupting import CHECKPOINT, Job, columns, saving_job, stop_midway
from launching import launch, preload
from pacing import VirtualClock
from test_checkpoint_scale import calls
from test_guard import inject

PROBLEM = "-n 500 --nb 16 --balance off"
STEPS = 32


def lags(arguments, ranks, clock=None):
    """For each all-reduce of rank 1, how many more it began before it waited for that one."""
    run = solve(arguments, ranks=ranks, before=preload("call-log"), clock=clock)
    return [int(later) for later in calls(run.err, 1, r"waits for (\d+)")]


@pytest.mark.parametrize("q, look_ahead, lag", [(2, 3, 0), (3, 1, 1), (4, 3, 3)])
def test_a_vote_is_read_as_many_steps_later_as_the_look_ahead(q, look_ahead, lag):
    arguments = f"{PROBLEM} --grid 1x{q} --look-ahead {look_ahead} --rates 1"
    plain = lags(arguments, q, VirtualClock(1))
    voting = lags(f"{arguments} --time-limit 1h", q, VirtualClock(1))
    assert max(plain) == 0 and len(voting) > len(plain) + STEPS
    assert max(voting) == lag and voting.count(lag) >= STEPS - lag


def test_long_steps_shorten_the_lag():
    """By --rates, the first step takes 16 s. The next are timed, and are short."""
    arguments = f"{PROBLEM} --grid 1x3 --look-ahead 4 --time-limit 1h"
    slow = lags(f"{arguments} --rates 0.00017", 3, VirtualClock(1))
    fast = lags(f"{arguments} --rates 1", 3, VirtualClock(1))
    assert max(slow) == 4 and slow.count(4) == fast.count(4) - 5


@pytest.mark.parametrize("look_ahead, grid, rank", [(2, "1x3", 2), (4, "2x3", 0), (3, "1x4", 4)])
def test_a_stop_and_a_resume_give_the_same_bits(look_ahead, grid, rank):
    """The last case asks a rank that sits out."""
    arguments = f"{PROBLEM} --grid {grid} --look-ahead {look_ahead} --reproducible"
    ranks = max(int(grid[0]) * int(grid[2]), rank + 1)
    whole = solve(arguments, clock=VirtualClock(100), ranks=ranks).tests[0]
    stopped = stop_midway(arguments, rank=rank, ranks=ranks, gflops=0.05 / ranks)
    assert stopped.status == 75
    assert columns(stopped.err, "stopped at") == columns(stopped.err, "saved")[-1:]
    resumed = solve(f"{arguments} {CHECKPOINT}", clock=VirtualClock(100), ranks=ranks).tests[0]
    assert resumed["resumed_from_step"] > 0 and resumed["fingerprint"] == whole["fingerprint"]


def long_steps(q, look_ahead, nb=8):
    """The options and the clock of a test whose first step takes 0.027 s for each column of NB."""
    gflops = 0.06 / q
    arguments = f"-n 900 --nb {nb} --grid 1x{q} --look-ahead {look_ahead} --rates {gflops}"
    return f"{arguments} {CHECKPOINT}", VirtualClock(gflops)


@pytest.mark.parametrize(
    "q, look_ahead, rank, steps", [(2, 1, 1, 2), (3, 1, 1, 3), (3, 3, 1, 7), (3, 3, 3, 8)]
)
def test_a_signal_waits_for_the_lag_and_the_queued_steps(q, look_ahead, rank, steps):
    """Rank 3 sits out."""
    arguments, clock = long_steps(q, look_ahead)
    with Job(arguments, clock=clock, ranks=max(q, rank + 1)) as job:
        job.wait_until(lambda: clock.seconds >= 1.1)
        job.ask(signal.SIGUSR1, rank)
        asked = clock.seconds
        assert job.finish().status == 75
    assert clock.seconds - asked < steps * 8 * 0.027


@pytest.mark.parametrize(
    "q, look_ahead, nb, guard",
    [(3, 1, 8, ""), (3, 4, 8, ""), (3, 4, 8, "--guard=1"), (1, 1, 32, "--guard=1")],
)
def test_a_time_limit_is_met_with_a_save(q, look_ahead, nb, guard):
    """With a check at every step, the updates run while the ranks are at a safe point."""
    arguments, clock = long_steps(q, look_ahead, nb)
    run = launch(f"{arguments} {guard} --time-limit 5s", clock=clock, ranks=q, statuses=True)
    assert run.status == 75 and clock.seconds < 4.45, "0.55 s is kept for the end"
    (column,) = columns(run.err, "stopped at")
    assert column * 0.027 > 1
    (test,) = solve(f"-n 900 {CHECKPOINT}").tests
    assert test["checkpoint"]["resumed_from_column"] == column


@pytest.mark.parametrize("guard", ["--guard=1", "--guard=4", "--guard"])
@pytest.mark.parametrize("site", ["trailing", "panel"])
def test_a_fault_is_found_and_repaired_from_a_save(guard, site):
    """One rank sits out. A save is begun at nearly every chance, after a check of its own."""
    arguments = f"{PROBLEM} --grid 1x4 --look-ahead 3 {guard} {inject(9, 2, site, 50)}"
    with saving_job(arguments, gflops=0.01, ranks=5) as job:
        run = job.finish()
    (test,) = run.tests
    check_answer(test)
    (fault,) = test["faults"]
    assert run.status == 2 and fault["repaired"] and 2 in fault["ranks"]
    before, after = run.err.split("The guard found a fault")
    assert 0 < columns(before, "saved")[-1] <= 9 * 16 < columns(after, "saved")[-1]


def test_a_given_interval_of_checks_is_kept_exactly():
    (test,) = solve(f"{PROBLEM} --grid 1x3 --look-ahead 4 --guard=3", ranks=4).tests
    assert test["guard"]["checks"] == STEPS // 3 + 1
