"""Integrated and coherent GPUs, on machines made of the simulator and made-up /proc and /sys."""

import json
from pathlib import Path

import pytest
from answers import solve
from launching import FOUR_CORES, NO_RACE, in_own_mounts, launch, needs_mpich, on_ranks, simulator
from pacing import VirtualClock
from pytest import approx

pytestmark = pytest.mark.gpu

MIB, GIB = 2**20, 2**30
SHARED = "the CPU and the GPU share one pool"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def machine(available, gpu_nodes=(), driver="580.65.06"):
    """A command for `before`. `gpu_nodes` has the free and the cached bytes of nodes 1, 2 ..."""
    write("meminfo", f"MemFree: 1024 kB\nMemAvailable: {available // 1024} kB\n")
    write("module/nvidia/version", f"{driver}\n")
    for node, (free, cache) in enumerate([(available, 0), *gpu_nodes]):
        write(f"node/node{node}/cpulist", "\n" if node else "0-3\n")
        fields = {"MemTotal": free + cache, "MemFree": free, "Inactive(file)": cache}
        lines = [f"Node {node} {name}: {size // 1024} kB\n" for name, size in fields.items()]
        write(f"node/node{node}/meminfo", "".join(lines))
    places = ["/proc/meminfo", "/sys/module", "/sys/devices/system/node"]
    mounts = [f"mount --bind {Path(place).name} {place}" for place in places]
    # This machine's own cgroup must set no limit.
    return in_own_mounts(" && ".join([*mounts, "mount -t tmpfs none /sys/fs/cgroup"]))


def gpu(kind, memory, **settings):
    played = simulator(memory_kind=kind, memory=memory, **({"gflops": 2e4} | settings))
    return played | FOUR_CORES | NO_RACE


def matrix_gib(run):
    assert (run.status, run.messages) == (0, [])
    return [8 * test["n"] ** 2 / GIB for test in run.tests]


def gpus(run):
    return [rank["gpu"] for rank in run.record["machine"]["ranks"]]


@pytest.mark.parametrize(("ranks", "devices"), [(1, 1), (2, 1), (2, 2)])
def test_an_integrated_gpu_gets_the_whole_pool_once(ranks, devices):
    env = gpu("integrated", 120 * GIB, cache=100 * GIB, devices=devices)
    run = launch("plan -n max,best,80% --nb 256", env, ranks=ranks, before=machine(110 * GIB))
    largest, best, share = matrix_gib(run)
    assert 100 < best <= largest < 0.97 * 110
    assert share == approx(0.8 * 110, rel=0.02)
    for test in run.tests:
        assert test["fits"] and test["memory_bytes"] < 110 * GIB
        assert [rank["stored_on_gpu"] for rank in test["ranks"]] == [1] * ranks
    assert sum(card["usable_bytes"] for card in gpus(run)) == (110 - ranks / 2) * GIB
    assert {card["memory_kind"] for card in gpus(run)} == {"integrated"}
    assert SHARED in run.out


def test_the_same_sizes_are_two_pools_beside_a_separate_gpu():
    run = launch("plan -n max --nb 256", gpu("separate", 120 * GIB), before=machine(110 * GIB))
    assert matrix_gib(run)[0] > 200
    assert gpus(run)[0]["memory_kind"] == "separate"
    assert "Memory:" not in run.out


@pytest.mark.parametrize("options", ["", "--gpu-memory 30G"])
def test_the_fit_check_adds_the_gpus_part_to_the_hosts(options):
    env, before = gpu("integrated", 120 * GIB), machine(110 * GIB)
    run = launch(f"plan -n 116000,125000 --nb 256 {options}", env, before=before)
    assert [test["fits"] for test in run.tests] == [True, False]  # 100 and 116 GiB
    assert "the largest N that fits is 1" in run.out


def test_a_rank_without_the_gpu_draws_on_the_same_pool():
    before = f"{on_ranks([1], 'export CUDA_VISIBLE_DEVICES=')}; {machine(110 * GIB)}"
    run = launch("plan -n max --nb 256", gpu("integrated", 120 * GIB), ranks=2, before=before)
    assert 100 < matrix_gib(run)[0] < 0.97 * 110
    assert gpus(run)[0]["usable_bytes"] == 109.5 * GIB


@needs_mpich
def test_weights_move_the_matrix_off_a_small_integrated_gpu():
    """Two nodes: a fast GPU in a pool of 10 GiB, and CPUs with 100."""
    write("larger", f"MemAvailable: {100 * GIB // 1024} kB\n")
    second = on_ranks([1], "export CUDA_VISIBLE_DEVICES=")
    grow = in_own_mounts("if [ $TEST_RANK = 1 ]; then mount --bind larger /proc/meminfo; fi")
    env = gpu("integrated", 12 * GIB) | {"MPIR_CVAR_NUM_CLIQUES": 2}
    before = f"{second}; {grow}; {machine(10 * GIB)}"
    (test,) = launch("plan -n 100000 --nb 256 --grid 1x2", env, ranks=2, before=before).tests
    assert test["fits"]
    assert 8 * GIB < test["ranks"][0]["gpu_bytes"] + test["ranks"][0]["host_bytes"] < 10 * GIB


def test_the_largest_matrix_runs_in_the_pool():
    """The simulator refuses to allocate or pin more than the pool holds."""
    env = gpu("integrated", 48 * MIB, cache=38 * MIB)
    (test,) = solve("-n max --nb 16 --threads 1", env, before=machine(46 * MIB)).tests
    assert test["n"] > 900 and test["ranks"][0]["stored_on_gpu"] == 1


def test_a_record_of_an_integrated_gpu_plans_one_pool():
    env = gpu("integrated", 120 * GIB)
    record = solve("-n 500 --gpu off", clock=VirtualClock(0.5)).record
    planned = launch("plan -n 100", env, before=machine(110 * GIB)).record
    record["machine"] = planned["machine"]
    record["tests"][0]["ranks"][0]["planned_rates"]["gpu_gflops"] = 2e4
    write("machine.json", json.dumps(record))
    for options, nodes in [("", 1), ("--grid 2x2", 4), ("--grid 2x2 --balance off", 4)]:
        run = launch(f"plan --machine machine.json -n max,best --nb 256 {options}")
        largest, best = matrix_gib(run)
        assert 100 * nodes < best <= largest < 110 * nodes
    run = launch("plan --machine machine.json -n 116000,125000 --nb 256")
    assert [test["fits"] for test in run.tests] == [True, False]


@pytest.mark.parametrize(
    ("driver", "ranks", "usable"),
    [("580.65.06", 1, 95.5), ("580.65.06", 2, 95), ("550.54.15", 1, 59.5)],
)
def test_a_gpu_that_is_a_numa_node_is_not_host_memory_too(driver, ranks, usable):
    """The job sees the first of two GPUs, of whose 100 GiB the page cache has 40."""
    nodes = [(60 * GIB, 40 * GIB), (100 * GIB, 0)]
    before = machine((400 + 200) * GIB, nodes, driver)
    env = gpu("numa-node", 100 * GIB, cache=40 * GIB)
    run = launch("plan -n max --nb 256", env, ranks=ranks, before=before)
    assert sum(rank["host_bytes"] for rank in run.record["machine"]["ranks"]) == 400 * GIB
    assert sum(card["usable_bytes"] for card in gpus(run)) / GIB == approx(usable, abs=0.5)
    assert matrix_gib(run)[0] == approx(0.97 * 400 + usable, rel=0.03)
    assert gpus(run)[0]["memory_kind"] == "coherent"
    assert "counted once, as the GPU's" in run.out


def test_coherent_memory_that_the_driver_manages_is_a_pool_of_its_own():
    run = launch("plan -n 100", gpu("cdmm", 100 * GIB), before=machine(400 * GIB, [(0, 0)]))
    (rank,) = run.record["machine"]["ranks"]
    assert rank["host_bytes"] == 400 * GIB
    assert rank["gpu"]["usable_bytes"] / GIB == approx(99.5, abs=0.5)
