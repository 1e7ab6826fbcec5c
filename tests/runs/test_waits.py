"""Runs in which a missing wait shows: each slows one part down, so that the others run ahead."""

import pytest
from answers import solve
from launching import launch, on_ranks, simulator
from routing import by_route
from test_mixed import solve as solve_mixed

pytestmark = [pytest.mark.gpu, pytest.mark.waits]

PACES = {
    "even": {},
    "slow-link": {"link_gbs": 0.1},
    "slow-multiply": {"gflops": 0.3},
    "blocking-getrf": {"gflops": 0.3, "getrf_blocks": 1},
}
SMALL_GPU = "--gpu-memory 100K"


@pytest.mark.parametrize("route", ["peer", "gpu_mpi", "host"])
def test_a_route(route):
    """The simulated MPI shows a missing ready message or receipt at any pace."""
    arguments = "-n 64 --nb 8 --grid 2x2 --split 1 --panel gpu,cpu --balance off"
    solve(arguments, count=2, **by_route(route, 4, link_gbs=0.05))


@pytest.mark.parametrize("route", ["peer", "gpu_mpi", "host"])
def test_narrow_operands_on_a_route(route):
    arguments = "-n 100 --nb 16 --grid 2x2 --split 0.5,1 --panel gpu,cpu --precision bf16"
    solve_mixed(f"{arguments} --balance off", count=4, **by_route(route, 4, link_gbs=0.05))


def test_a_peer_that_is_slow_to_copy_rows():
    """The panels are on the hosts, and the GPUs' few columns are one part of the update. So only
    the receipt keeps the next step from overwriting those rows."""
    slow = on_ranks([1], "export CUDASIM_PEER_GBS=0.001")
    arguments = "-n 200 --nb 8 --grid 2x1 --gpu-memory 70K --split 1 --panel cpu --balance off"
    solve(arguments, **by_route("peer", 2, slow))


@pytest.mark.parametrize("pace", PACES)
@pytest.mark.parametrize("memory", ["", SMALL_GPU])
@pytest.mark.quick
def test_one_rank(memory, pace):
    arguments = f"-n 130 --nb 8 --split 0,0.5,1 --panel cpu,gpu,3 {memory}"
    solve(arguments, simulator(**PACES[pace]), count=9)


@pytest.mark.parametrize("pace", PACES)
def test_two_ranks(pace):
    arguments = f"-n 170 --nb 8 --grid 2x1,1x2 --split 0.1,1 --panel auto,cpu,3 {SMALL_GPU}"
    solve(arguments, simulator(**PACES[pace]), ranks=2, count=12)


@pytest.mark.parametrize("pace", [{"link_gbs": 0.5}, {"gflops": 1}], ids=str)
def test_solves_by_inverted_blocks(pace):
    """On the second rank, the panel arrives while its inversion is waiting."""
    arguments = "-n 700 --nb 64 --grid 1x2 --split 1 --panel cpu --precision fp64,bf16"
    assert launch(arguments, simulator(**pace), ranks=2).status == 0


def test_a_ring_with_one_slow_rank():
    arguments = "-n 100 --nb 8 --grid 1x4,2x2 --split 0.5,1 --panel cpu,gpu"
    slow = on_ranks([1], "export CUDASIM_GFLOPS=0.05 CUDASIM_LINK_GBS=0.05")
    solve(arguments, simulator(), ranks=4, before=slow, count=8)


@pytest.mark.parametrize("pace", [{"link_gbs": 0.02}, {"gflops": 1e4}], ids=str)
def test_a_row_exchange_that_straddles_host_and_gpu(pace):
    """The next step reuses the message's room for fewer columns, all of them in one place."""
    arguments = "-n 200 --nb 4 --grid 2x1 --gpu-memory 60K --split 0,0.1,1 --panel cpu"
    solve(arguments, simulator(**pace), ranks=2, count=3)


def test_a_process_column_whose_ranks_would_choose_different_panels():
    hide = on_ranks([1], "export CUDA_VISIBLE_DEVICES=")
    arguments = "-n 600 --nb 256 --grid 2x1 --threads 1 --rates 1:100000:10000"
    run = solve(arguments, simulator(gflops=1e5, link_gbs=1e4), ranks=2, before=hide)
    assert run.tests[0]["ranks"][0]["panels"]["handed_over"] > 0
