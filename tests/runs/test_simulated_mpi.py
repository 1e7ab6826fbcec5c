"""The simulator's rules for MPI, with and without its GPU-aware library."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from launching import BUILD, HETLIN, ROOT, SIMULATED_MPI, launch, simulator

pytestmark = pytest.mark.gpu

BYTES = 256 * 256 * 8


def play(scene, before=SIMULATED_MPI, **settings):
    """One of the scenes in tests/cudasim/mpi_scenes.c."""
    program = BUILD / "tests/cudasim/mpi_scenes"
    before = f"ulimit -c 0; {before}"
    return launch(scene, simulator(**settings), False, ranks=2, before=before, program=program)


def assert_caught(run, pattern):
    assert run.status != 0
    assert re.search(f"cudasim: {pattern}", run.err)


@pytest.mark.parametrize("scene", ["carry", "send_to_the_host", "read_a_send", "pull"])
def test_data_arrives(scene):
    run = play(scene)
    assert run.status == 0
    assert "[aware]" in run.err and "[0 wrong]" in run.err


@pytest.mark.parametrize("call", ["MPI_Isend", "MPI_Irecv"])
def test_a_call_can_be_wrong_or_fail(call):
    assert "[1 wrong]" in play("carry", corrupt=f"{call}:2").err
    assert "the call failed" in play("carry", fail=f"{call}:2").err


def test_it_can_be_slow_and_counts_its_bytes():
    before = f"export CUDASIM_TIMED_LOG=timed.$TEST_RANK; {SIMULATED_MPI}"
    run = play("carry", before, mpi_gbs=BYTES / 0.2 / 1e9)
    assert min(map(float, re.findall(r"\[(\S+) seconds\]", run.err))) >= 0.2
    logs = [json.loads(Path(f"timed.{rank}").read_text()) for rank in (0, 1)]
    assert [log["gpu_mpi_bytes"] for log in logs] == [BYTES, 0]


@pytest.mark.parametrize("before", [":", f"export CUDASIM_MPI_AWARE=no; {SIMULATED_MPI}"])
def test_an_mpi_that_is_not_gpu_aware_takes_no_device_memory(before):
    run = play("send_to_the_host", before)
    assert "[unaware]" in run.err
    assert_caught(run, "MPI_Isend was given device memory")


def test_a_collective_takes_no_device_memory():
    assert_caught(play("reduce"), "MPI_Ireduce was given device memory")


def test_every_call_that_hetlin_gives_a_buffer_is_guarded():
    imports = subprocess.run(["nm", "-Du", HETLIN], capture_output=True, text=True, check=True)
    movers = r"MPI_(\w*(?:send|recv|bcast|reduce|gather|scatter|alltoall|scan|put)\w*)"
    used = set(re.findall(movers, imports.stdout, re.IGNORECASE))
    guarded = set(re.findall(r"X\((\w+),", (ROOT / "tests/cudasim/mpi_guard.c").read_text()))
    assert {"Isend", "Ireduce"} <= used <= guarded


@pytest.mark.parametrize(
    ("scene", "pattern"),
    [
        ("send_an_unseen_write", "race: cudaMemcpyAsync .* writes .* MPI_Isend"),
        ("receive_over_an_unseen_read", "race: cudaMemcpyAsync .* reads .* MPI_Irecv"),
        ("send_what_a_kernel_will_write", "race: MPI_Isend .* move_rows_kernel"),
        ("overwrite_a_send", "race: MPI_Isend .* cudaMemcpyAsync"),
        ("read_a_receive", "race: MPI_Irecv .* cudaMemcpyAsync"),
        ("receive_twice_at_once", "race: MPI_Irecv .* MPI_Irecv"),
    ],
)
def test_a_message_holds_its_buffer_until_it_is_seen_complete(scene, pattern):
    assert_caught(play(scene), pattern)


@pytest.mark.parametrize(
    ("scene", "pattern"),
    [
        ("pull_with_no_ready_message", "race between processes: .* reads .* writes, and no"),
        ("pull_with_no_receipt", "race between processes: .* writes .* reads, and no"),
        ("free_with_no_barrier", "race: cudaFree"),
    ],
)
def test_with_the_library_only_messages_order_two_ranks(scene, pattern):
    assert_caught(play(scene, mpi_aware="no"), pattern)
    assert play(scene, ":").status == 0, "the order is right by luck"
