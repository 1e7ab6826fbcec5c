"""What sites do to a job: their launchers, limits, mounts and libraries."""

import re
from pathlib import Path

import pytest
from answers import solve
from launching import (
    CPUS,
    MPIEXEC,
    NO_RACE,
    in_own_mounts,
    launch,
    simulator,
    write_input,
)
from pacing import VirtualClock
from test_cores import two_sockets
from test_input import check_refused


@pytest.mark.parametrize("size", ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_ranks_that_did_not_join_are_told_why(size):
    check_refused(launch("-n 100", {size: 4}), size, "rank 0 of 1")


def test_an_interactive_shell_of_srun_is_told_the_cure():
    run = launch("-n 29", {"SLURM_STEP_NUM_TASKS": 4, "SLURM_STEP_ID": 0, "SLURM_PTY_PORT": 1})
    check_refused(run, "interactive shell", "srun --overlap", "env -u SLURM_STEP_NUM_TASKS")


def test_a_job_of_one_rank_may_start_within_a_larger_step():
    solve("-n 29", {"SLURM_STEP_NUM_TASKS": 4, "PMI_SIZE": 1})


def test_the_launchers_binding_is_kept():
    note = "taskset -cp $$ > mask.$TEST_RANK"
    run = solve(
        "-n 100 --threads 2",
        ranks=2,
        cpus=CPUS,
        before=note,
        launcher=(MPIEXEC, "--bind-to", "hwthread"),
    )
    for number, rank in enumerate(run.tests[0]["ranks"]):
        mask = int(Path(f"mask.{number}").read_text().split()[-1])
        assert set(rank["compute_cpus"]) == {mask} and mask in CPUS


def in_cgroup(files):
    """For `before`: files stand in for the kernel's, in each hierarchy."""
    Path("cgroup").mkdir(exist_ok=True)
    for name, text in files.items():
        Path("cgroup", name).write_text(f"{text}\n")
    mounts = re.findall(r"^\S+ (\S+) cgroup2? ", Path("/proc/mounts").read_text(), re.M)
    return in_own_mounts(f"for at in {' '.join(mounts)}; do mount --bind cgroup $at; done")


def under_quota(cpus):
    quota, period = int(cpus * 100000), 100000
    return in_cgroup(
        {"cpu.max": f"{quota} {period}", "cpu.cfs_quota_us": quota, "cpu.cfs_period_us": period}
    )


@pytest.mark.parametrize("quota, threads", [(2.5, [3]), (3, [2, 1])])
def test_threads_follow_a_cpu_quota_which_the_ranks_share(quota, threads):
    node = {"HWLOC_SYNTHETIC": "core:64 pu:1"}
    run = solve("-n 100", node, ranks=len(threads), before=under_quota(quota))
    assert [rank["threads"] for rank in run.tests[0]["ranks"]] == threads
    assert {rank["cpu_quota"] for rank in run.record["machine"]["ranks"]} == {quota}
    assert f"CPU quota: {quota} of the node's 64 cores" in run.out


def test_rpeak_follows_a_cpu_quota():
    node = two_sockets([2000] * 8)
    whole = solve("-n 29", node).tests[0]["rpeak"]
    limited = solve("-n 29", node, before=under_quota(2.5)).tests[0]["rpeak"]
    assert limited["gflops"] == pytest.approx(whole["gflops"] * 2.5 / 8)
    assert "2.5 cores" in limited["derivation"][0] and "quota" in limited["derivation"][0]


def test_time_lost_under_a_quota_is_not_blamed_on_other_work():
    throttled = {"VIRTUAL_CORE_SHARE": 0.5}
    run = solve("-n 1000", throttled, clock=VirtualClock(1), before=under_quota(1))
    advice = run.tests[0]["losses"]["advice"]
    assert advice["loss"] == "busy_cores" and "CPU quota of 1" in advice["text"]


def test_a_cgroup_limit_is_found_before_allocating():
    limit = 300 << 20
    before = in_cgroup({"memory.max": limit, "memory.limit_in_bytes": limit})
    run = launch("-n 7000,100", NO_RACE, ranks=2, before=before, statuses=True)
    assert (run.status, [test["status"] for test in run.tests]) == (1, ["skipped", "passed"])
    figures = re.search(r"needs (\d+) bytes.* has (\d+) .* fits is (\d+)", run.messages[0])
    needed, available, largest = map(int, figures.groups())
    assert needed > 8 * 7000**2 > available == limit > 8 * largest**2
    assert launch(f"plan -n {largest}", NO_RACE, ranks=2, before=before).tests[0]["fits"]


@pytest.mark.parametrize("arguments", ["", "--json kept/x", "--trace kept/x", "--checkpoint kept"])
def test_a_read_only_folder_is_found_before_the_run(arguments):
    Path("kept").mkdir()
    write_input({} if arguments else {3: "kept/x", 4: 8})
    run = launch(arguments, record=False, before=in_own_mounts("mount -r --bind kept kept"))
    check_refused(run, "kept/", "Read-only")


@pytest.mark.plain_build
@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_long_sweep_holds_no_more_memory_than_a_short_one(device):
    """The GPU has room for only a few of these matrices."""

    def peak_kib(count):
        sweep = f"-n {','.join(['100'] * count)} --nb 32,50 --precision fp64,fp16 --split 0.5"
        env = simulator(memory=1 << 20) if device == "gpu" else {}
        run = launch(sweep, env, before='set -- time -f %M -o peak "$@"')
        assert run.status == 0 and len(run.tests) == 4 * count
        return int(Path("peak").read_text())

    assert peak_kib(150) < peak_kib(10) + 1024
