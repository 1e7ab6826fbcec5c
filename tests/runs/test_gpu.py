"""The answer on the simulated GPU, and who does which part of the work."""

import math
import re

import pytest
from answers import solve
from launching import FOUR_CORES, THOROUGH, launch, on_ranks, simulator, thorough
from pacing import VirtualClock
from pytest import approx

pytestmark = pytest.mark.gpu


def panels(test):
    """How many were factored in each way. Every rank of a process column counts its panels."""
    first_row = [rank for rank in test["ranks"] if rank["position"] and rank["position"][0] == 0]
    counts = {way: sum(r["panels"][way] for r in first_row) for way in first_row[0]["panels"]}
    return {way: count for way, count in counts.items() if count}


def test_norms_and_residuals_are_netlibs():
    run = solve("-n 3,29,64,100,500,1000 --nb 32,192 --split 1 --panel gpu", simulator(), count=12)
    assert run.record["simulated"] is True
    assert "no speed figure" in run.out
    assert {test["ranks"][0]["gpu_gflops"] for test in run.tests} == {None}
    solve("-n 2000 --nb 64", simulator(sum_order="backward"))


def test_every_awkward_size():
    arguments = "-n 0,1,2,3,16,17,29,64 --nb 1,7,16,100 --split 0,0.5,1,auto --panel cpu,gpu,3,auto"
    solve(arguments, simulator(), count=512)


@pytest.mark.quick
def test_split():
    arguments = "-n 500 --nb 32 --grid 1x1,2x2 --split 0,0.25,0.7,1"
    for test in solve(arguments, simulator(), ranks=4, count=8).tests:
        split = test["settings"]["split"]
        assert test["gpu_share"] == approx(split, abs=0.02 if 0 < split < 1 else 0)


@pytest.mark.parametrize("gpu_gflops", [0.05, 0.1, 0.3])
def test_the_automatic_split_follows_the_devices_rates(gpu_gflops):
    """The first guess of the CPU's rate is three times too high. Panels are 1% of the work."""
    arguments = "-n 500 --nb 4 --rates 0.3 --panel cpu"
    run = solve(arguments, simulator(gflops=gpu_gflops), clock=VirtualClock(0.1))
    assert run.tests[0]["gpu_share"] == approx(gpu_gflops / (gpu_gflops + 0.1), abs=0.04)


def test_panel_modes():
    arguments = "-n 100,500 --nb 64 --grid 1x1,1x2,2x1,2x2 --panel cpu,gpu,1,24,64,auto"
    for test in solve(arguments, simulator(), ranks=4, count=48).tests:
        steps, mode = math.ceil(test["n"] / 64), test["settings"]["panel"]
        way = {"cpu": "cpu", 64: "cpu", "gpu": "gpu"}
        if mode == "auto":
            assert sum(panels(test).values()) == steps
        else:
            assert panels(test) == {way.get(mode, "handed_over"): steps}


@pytest.mark.parametrize("threads", [1, 2, 3, 4])
@pytest.mark.threads
def test_threads_and_host_cores(threads):
    arguments = f"-n 500 --nb 64 --threads {threads} --host-cores 0,1 --split 0.5 --panel cpu,16"
    for test in solve(arguments, simulator() | FOUR_CORES, count=4).tests:
        rank = test["ranks"][0]
        assert rank["threads"] == threads
        assert len(rank["host_cpus"]) == test["settings"]["host_cores"]
        assert not set(rank["host_cpus"]) & set(rank["compute_cpus"])


@pytest.mark.parametrize("blocks", [0, 1])
@pytest.mark.threads
def test_the_launcher_beside_a_main_thread_that_feeds_or_computes(blocks):
    arguments = "-n 300 --nb 32 --host-cores 0,1,2 --split 0.5 --panel gpu"
    for test in solve(arguments, simulator(getrf_blocks=blocks) | FOUR_CORES, count=3).tests:
        assert panels(test) == {"gpu": 10}


@pytest.mark.parametrize("percent", [100, 50, 10])
@pytest.mark.parametrize(("side", "n", "seeds"), [(1, 500, 28), (2, 1000, 6)])
def test_matrices_larger_than_the_gpu(side, n, seeds, percent):
    """102 seeds in the thorough suite. The buffers come out of the GPU's memory too."""
    memory = 8 * n * n // side**2 * percent // 100
    for index in range(seeds) if THOROUGH else range(percent % 3, seeds, 7):
        split, panel = ["auto", 1, 0.5, 0.1][index % 4], ["gpu", "cpu", 2][index % 3]
        nb = 4 if percent == 10 else 16
        arguments = f"-n {n} --nb {nb} --gpu-memory {memory} --split {split} --panel {panel}"
        env = simulator(seed=1000 * percent + 100 * side + index, gflops=1e4, devices=4)
        for rank in solve(arguments, env, ranks=side**2).tests[0]["ranks"]:
            assert rank["gpu_bytes"] <= memory
            assert percent / 1000 < rank["stored_on_gpu"] < percent / 100


def test_a_fast_gpu_stores_the_matrix_and_does_most_of_the_update():
    env = simulator(gflops=1e5, link_gbs=1e4)
    (test,) = solve("-n 500 --nb 32", env, clock=VirtualClock(20)).tests
    assert test["ranks"][0]["stored_on_gpu"] == 1
    assert test["gpu_share"] > 0.9


def test_a_slow_gpu_stores_nothing_and_only_borrows():
    arguments = "-n 1000 --nb 64 --threads 1 --rates 10"
    (planned,) = launch(f"plan {arguments}:0.3 --reproducible", simulator() | FOUR_CORES).tests
    assert planned["ranks"][0]["host_cpus"] == []
    (test,) = solve(arguments, simulator(gflops=0.3), clock=VirtualClock(10)).tests
    rank = test["ranks"][0]
    assert rank["stored_on_gpu"] == 0
    assert 0 < test["gpu_share"] < 2 * 0.3 / 10
    assert rank["seconds"]["gpu"]["borrow"] > 0


@pytest.mark.parametrize("without", [thorough([0]), [1, 2], thorough([0, 1, 2])], ids=str)
def test_only_some_ranks_have_a_gpu(without):
    arguments = "-n 29,100 --nb 7,40 --grid 2x2,4x1,1x4 --split 0.5,auto --panel cpu,gpu,3,auto"
    hide = on_ranks(without, "export CUDA_VISIBLE_DEVICES=")
    run = solve(f"{arguments} --balance off", simulator(), ranks=4, before=hide, count=96)
    for test in run.tests:
        for index, rank in enumerate(test["ranks"]):
            assert (rank["device"] == "cpu") == (index in without)
            if index in without:
                assert rank["gpu_bytes"] == rank["panels"]["handed_over"] == 0
            elif test["settings"]["panel"] == 3 and (test["n"], test["nb"]) == (100, 7):
                assert rank["panels"]["handed_over"] > 0


def gpus_of(devices, ranks, **how):
    run = solve("-n 100 --nb 16", simulator(devices=devices), ranks=ranks, **how)
    return [rank["gpu"] for rank in run.record["machine"]["ranks"]], run


def test_ranks_that_share_a_gpu_divide_its_memory():
    (alone,), _ = gpus_of(devices=1, ranks=1)
    gpus, run = gpus_of(devices=2, ranks=4)
    assert len({gpu["uuid"] for gpu in gpus}) == 2
    assert {gpu["ranks_sharing"] for gpu in gpus} == {2}
    assert {gpu["usable_bytes"] for gpu in gpus} == {alone["usable_bytes"] // 2}
    assert run.out.count("(shared)") == 4
    assert "no rank drives" not in run.err


@pytest.mark.quick
def test_idle_gpus_are_named():
    gpus, run = gpus_of(devices=4, ranks=2)
    (warning,) = [line for line in run.err.splitlines() if "no rank drives" in line]
    idle = set(re.findall(r" at ([0-9A-F:]+\.\d)", warning))
    assert len(idle) == 2
    assert len(idle | {gpu["pci_address"] for gpu in gpus}) == 4


def test_ranks_that_each_see_their_own_gpu_as_the_first_do_not_share():
    gpus, _ = gpus_of(devices=2, ranks=2, before="export CUDA_VISIBLE_DEVICES=$TEST_RANK")
    assert gpus[0]["uuid"] != gpus[1]["uuid"]
    assert [gpu["ranks_sharing"] for gpu in gpus] == [1, 1]


def test_a_hand_over_width_on_a_rank_without_a_gpu():
    hide = on_ranks([1], "export CUDA_VISIBLE_DEVICES=")
    arguments = "-n 500 --nb 192 --grid 1x2 --panel gpu,64 --balance off"
    run = solve(arguments, simulator(), ranks=2, before=hide)
    assert [test["ranks"][1]["panels"]["cpu"] for test in run.tests] == [1, 1]
