"""What a checkpoint needs does not grow with its saves, and no rank does the work of all."""

import re
import signal

import pytest
from answers import check_answer, solve
from interrupting import CHECKPOINT, FOLDER, columns, manifest, saving_job
from launching import launch, preload, thorough

PROBLEM = "-n 500 --balance off"


def calls(text, rank, what):
    return re.findall(rf"^call {rank} {what}", text, re.M)


def save(times, arguments, ranks):
    """Saves at least so often, and stops."""
    with saving_job(f"{PROBLEM} {arguments}", gflops=0.03 / ranks, ranks=ranks) as job:
        job.wait_until(lambda: len(columns(job.err.read_text(), "saved")) >= times)
        job.ask(signal.SIGUSR1)
        assert job.finish().status == 75


def listed_files():
    return {file["name"] for file in manifest()["state"]["files"]}


def resume(arguments, ranks):
    """What the ranks log until the matrix is loaded, and in all."""
    run = launch(f"{PROBLEM} {arguments} {CHECKPOINT}", ranks=ranks, before=preload("call-log"))
    check_answer(run.tests[0])
    loading, _ = run.err.split("resuming from")
    return loading, run.err


@pytest.mark.parametrize("grid", [(2, 3), thorough((6, 8))])
def test_the_collectives_of_a_resume_do_not_grow_with_the_files(grid):
    counts = []
    for times, (p, q) in [(1, (1, 1)), (10, grid)]:
        save(times, f"--nb 8 --grid {p}x{q}", p * q)
        assert len(listed_files()) == 2 * p * q
        loading, _ = resume("--nb 13 --grid 1x2", 3)
        counts.append(len(calls(loading, 0, "MPI_")))
    assert counts[0] == counts[1] > 0


def test_in_the_same_layout_each_rank_reads_only_its_own_files():
    save(3, "--nb 8 --grid 2x2", 4)
    names = listed_files()
    _, log = resume("--nb 8 --grid 2x2", 4)
    for rank in range(4):
        own = {name for name in names if f"-{rank}." in name}
        assert set(calls(log, rank, r"reads (\S+)")) == own and len(own) == 2


def test_each_job_leaves_two_files_for_each_of_its_ranks():
    for arguments, ranks in [("--nb 8", 3), ("--nb 5", 1), ("--nb 8 --grid 2x1", 2)]:
        save(3, arguments, ranks)
        assert len(listed_files()) == 2 * ranks
        assert {path.name for path in FOLDER.iterdir()} == listed_files() | {"hetlin.checkpoint"}
    assert solve(f"-n 500 {CHECKPOINT}").tests[0]["checkpoint"]["parts"] == 4
