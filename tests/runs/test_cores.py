"""Where the threads run, whatever the launcher and the environment say."""

import os
import platform
import subprocess
from pathlib import Path

import pytest
from answers import solve
from launching import (
    CPUS,
    FOUR_CORES,
    command_line,
    environment,
    launch,
    needs_mpich,
    simulator,
)

HOSTILE = {
    "OMP_NUM_THREADS": 0,
    "OPENBLAS_NUM_THREADS": 64,
    "OMP_PROC_BIND": "true",
    "OMP_PLACES": "{0}",
    "GOMP_CPU_AFFINITY": 0,
    "BLIS_JC_NT": 8,
    "MKL_INTERFACE_LAYER": "ILP64",
}


def thread_masks(arguments, env=None, **how):
    """The CPUs that each thread may use, while the second test of a long repeat runs."""
    command = command_line(f"-n 500 --repeat 1h {arguments}", **how)
    with subprocess.Popen(command, env=environment(env), stdout=subprocess.PIPE, text=True) as run:
        try:
            assert any("PASSED" in line for line in run.stdout)
            threads = Path(f"/proc/{run.pid}/task").iterdir()
            return sorted(sorted(os.sched_getaffinity(int(thread.name))) for thread in threads)
        finally:
            run.kill()


def test_every_thread_stays_inside_the_mask():
    masks = thread_masks("--threads 3", HOSTILE, cpus=CPUS[-1:])
    assert len(masks) >= 3
    assert masks == [CPUS[-1:]] * len(masks)


def test_thread_variables_change_nothing():
    usual = thread_masks("", dict.fromkeys(HOSTILE))
    assert thread_masks("", HOSTILE) == usual
    for cpu in solve("-n 100", HOSTILE).tests[0]["ranks"][0]["compute_cpus"]:
        assert [cpu] in usual


def test_ranks_share_cores_only_with_a_warning():
    run = solve("-n 100", ranks=2, cpus=CPUS)
    first, second = (set(rank["compute_cpus"]) for rank in run.tests[0]["ranks"])
    assert first | second <= set(CPUS)
    assert ("share cores" in run.err) == bool(first & second)
    assert "share cores" in solve("-n 100", ranks=2, cpus=CPUS[:1]).err


def test_the_blas_kernel_is_named_and_a_dated_one_gets_a_warning():
    on_x86 = platform.machine() == "x86_64"
    kernel = "Prescott" if on_x86 else "armv8"
    run = solve("-n 100 --blas libopenblas.so.0", {"OPENBLAS_CORETYPE": kernel})
    assert kernel.lower() in run.out.lower()
    assert ("can do better" in run.err) == (" avx2" in Path("/proc/cpuinfo").read_text())


@pytest.mark.gpu
def test_a_gpu_rank_on_one_core_feeds_and_computes_there():
    run = solve("-n 100 --nb 16 --split 0.5 --host-cores 1", simulator(), cpus=CPUS[-1:])
    rank = run.tests[0]["ranks"][0]
    assert (rank["compute_cpus"], rank["host_cpus"]) == (CPUS[-1:], [])
    has_more_cores = solve("-n 0").record["machine"]["ranks"][0]["cores"] > 1
    assert "--cpus-per-task" in run.err or not has_more_cores


def cpus_of(test):
    return [rank["compute_cpus"] for rank in test["ranks"]]


def two_sockets(megahertz):
    """The variables for a node with a core at each of these clocks."""
    count = len(megahertz)

    def part(kind, index, cores, inside=""):
        mask = hex(sum(1 << core for core in cores))
        sets = f'cpuset="{mask}" complete_cpuset="{mask}" nodeset="0x1" complete_nodeset="0x1"'
        return f'<object type="{kind}" os_index="{index}" {sets}>{inside}</object>\n'

    make = {"CPUVendor": "AuthenticAMD", "CPUFamilyNumber": 25, "CPUModelNumber": 1}
    parts = "".join(f'<info name="{name}" value="{value}"/>' for name, value in make.items())
    parts += part("NUMANode", 0, range(count))
    for index, cores in enumerate([range(count // 2), range(count // 2, count)]):
        parts += part("Package", index, cores, "".join(part("PU", core, [core]) for core in cores))
    kinds = ""
    for clock in set(megahertz):
        mask = hex(sum(1 << core for core in range(count) if megahertz[core] == clock))
        kinds += (
            f'<cpukind cpuset="{mask}"><info name="FrequencyMaxMHz" value="{clock}"/></cpukind>'
        )
    machine = part("Machine", 0, range(count), parts)
    Path("node.xml").write_text(f'<topology version="2.0">\n{machine}{kinds}</topology>\n')
    return {"HWLOC_XMLFILE": "node.xml"}


@pytest.mark.quick
def test_each_grid_of_a_sweep_gets_all_the_cores():
    run = solve("-n 100 --grid 1x2,2x2,1x1", FOUR_CORES, ranks=4)
    assert [cpus_of(test) for test in run.tests] == [
        [[0, 1], [2, 3], [], []],
        [[0], [1], [2], [3]],
        [[0, 1, 2, 3], [], [], []],
    ]
    assert [test["ranks"][0]["threads"] for test in run.tests] == [2, 1, 4]
    assert run.out.count("Cores:") == 3


def test_ranks_beyond_every_grid_hold_no_core_and_the_fast_cores_go_first():
    node = two_sockets([1800, 1800, 3000, 3000])
    run = solve("-n 100 --grid 1x2 --threads 1", node, ranks=5)
    assert cpus_of(run.tests[0]) == [[2], [3], [], [], []]
    assert [rank["cores"] for rank in run.record["machine"]["ranks"]] == [2, 2, 0, 0, 0]
    assert "share cores" not in run.out + run.err


@pytest.mark.gpu
def test_ranks_beyond_every_grid_leave_the_gpus_to_the_others():
    run = solve("-n 100 --nb 16 --grid 1x2", FOUR_CORES | simulator(devices=2), ranks=4)
    first, second, *spare = (rank["gpu"] for rank in run.record["machine"]["ranks"])
    assert first["uuid"] != second["uuid"]
    assert (first["ranks_sharing"], spare) == (1, [None, None])


def test_kinds_of_core_a_few_megahertz_apart_are_one_kind():
    node = two_sockets([3429, 3429, 3420, 3411, 3402, 3393, 3384, 3384])
    assert cpus_of(solve("-n 100", node, ranks=2).tests[0]) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_thread_may_move_to_any_core_that_its_rank_leaves_spare():
    """Pinned to the first, it would share that with the thread of every other such job."""
    all_cores = cpus_of(solve("-n 0").tests[0])[0]
    assert all(mask == all_cores for mask in thread_masks("--threads 1"))
    assert cpus_of(solve("-n 0 --threads 1", FOUR_CORES).tests[0]) == [[0, 1, 2, 3]]


def bound_within(shape):
    """How to launch with one CPU, of what passes for this machine."""
    return {"env": {"HWLOC_SYNTHETIC": shape, "HWLOC_THISSYSTEM": 1}, "cpus": CPUS[:1]}


def test_a_binding_that_leaves_cores_idle_gets_a_warning():
    how = bound_within("package:2 core:256 pu:1")
    warning = solve("-n 100", **how).err
    assert "bound to one core" in warning and "511 of that host's 512 cores idle" in warning
    assert f"{CPUS[0] + 1}-511" in warning and "--bind-to none" in warning
    assert "idle" not in solve("-n 100 --threads 1", **how).err


@needs_mpich
@pytest.mark.gpu
def test_a_starved_gpu_gets_its_warning_in_a_job_of_more_ranks_than_a_node_has_cores():
    how = bound_within(f"core:2 pu:1(indexes={CPUS[0]},{CPUS[0] + 1})")
    how["env"] |= simulator() | {"MPIR_CVAR_NUM_CLIQUES": 2}
    assert "like 1 more rank, has one core to feed its GPU" in solve("-n 29", ranks=2, **how).err


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"])
def test_a_thread_variable_that_asks_for_another_count_is_named(name):
    warning = solve("-n 29", FOUR_CORES | {name: 1}).err
    assert f"{name}=1" in warning and "--threads" in warning


def test_a_thread_variable_that_agrees_or_is_overruled_is_not_named():
    assert "OMP_NUM" not in solve("-n 29", FOUR_CORES | {"OMP_NUM_THREADS": "4,1"}).err
    assert "OMP_NUM" not in solve("-n 29 --threads 2", FOUR_CORES | {"OMP_NUM_THREADS": 2}).err


def test_empty_variables_count_as_unset():
    empty = {f"HETLIN_{name}": "" for name in ("CPU_KERNEL", "GPU_PLUGIN", "GPU_RESERVE")}
    assert launch("-n 29", empty | {"CUDA_VISIBLE_DEVICES": None}).status == 0
