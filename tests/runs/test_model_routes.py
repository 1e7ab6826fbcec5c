"""The timing model on nodes of several GPUs: what each route carries, and what it costs."""

import pytest
from launching import launch, thorough
from test_model import model

SMALL = "-n 32768 --nb 1024 --split 1"


def routes_used(test):
    return {route for rank in test["ranks"] for route, sent in rank["bytes_sent"].items() if sent}


@pytest.mark.parametrize(
    "options, assumed, routes",
    [
        ("--machine h100x8 --grid 2x4", {}, {"peer"}),
        ("--machine h100x8 --grid 2x4 --gpu-messages host", {}, {"host"}),
        ("--machine h100x8 --grid 2x4", {"peer_gbs": 0}, {"host"}),
        ("--machine h100x8:2 --grid 4x4", {}, {"peer", "host"}),
        ("--machine h100x8:2 --grid 4x4", {"gpu_aware_mpi": 1}, {"peer", "gpu_mpi"}),
    ],
)
def test_each_pair_takes_the_route_that_it_has(options, assumed, routes):
    assert routes_used(model(f"{SMALL} {options}", **assumed).tests[0]) == routes


def test_direct_is_refused_where_a_pair_has_only_the_host_route():
    run = launch(f"model {SMALL} --machine h100x8:2 --gpu-messages direct")
    assert run.status == 1
    assert "ranks 7 and 8 would go through the host" in run.err


def test_peer_copies_take_their_bytes_over_their_rate():
    test = model(f"{SMALL} --machine h100x8 --grid 1x3", peer_gbs=1).tests[0]
    # The owner sends each panel to both others, and a panel needs the one before it.
    sent = sum(rank["bytes_sent"]["peer"] for rank in test["ranks"][:3])
    assert sent == pytest.approx(2 * 4 * 32768**2, rel=0.05)
    assert sent / 2e9 < test["seconds"] < 1.5 * sent / 1e9


def test_a_slow_cpu_leaves_the_panels_of_a_process_column_to_the_gpus():
    arguments = "--machine h100x8 -n 65536 --nb 1024 --grid 4x2"
    chosen, on_cpu = model(f"{arguments} --panel auto,32", cpu_panel_gflops=2).tests
    panels = chosen["ranks"][0]["panels"]
    assert panels["gpu"] > 2 * (panels["handed_over"] + panels["cpu"])
    assert chosen["seconds"] < 0.8 * on_cpu["seconds"]


@pytest.mark.parametrize(
    "options, least_tflops",
    [
        ("--machine h100x8 -n 264192", 350),
        ("--machine h100x8 -n 380000 --precision fp16", 8 * 300),
        thorough("--machine h100x8:4 -n 528384", 1300),
    ],
)
def test_nodes_of_eight_gpus_reach_their_goals(options, least_tflops):
    assert model(options).tests[0]["gflops"] >= 1e3 * least_tflops
