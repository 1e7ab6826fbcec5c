"""hetlin plan."""

import json
from pathlib import Path

import invented
import pytest
from answers import solve
from launching import CPUS, NO_RACE, ROOT, launch, simulator, write_input
from pytest import approx


def test_a_huge_job_as_one_process():
    write_input({4: 8, 6: 20000000, 8: 1024, 11: 128, 12: 256})
    run = launch("plan")
    assert run.status == 0
    assert "grid 128x256" in run.out
    assert "fit not checked" in run.out
    (test,) = run.tests
    assert test["fits"] is None
    assert test["memory_bytes"] == approx(8 * 20000000**2, rel=0.1)
    assert not {"status", "gflops", "residual"} & set(test)
    assert not Path("HPL.out").exists()


@pytest.mark.quick
def test_plan_says_what_run_does():
    def choices(run):
        keys = ("n", "nb", "p", "q", "variant", "settings", "memory_bytes")
        cores = [[rank["compute_cpus"] for rank in test["ranks"]] for test in run.tests]
        return [[test[key] for key in keys] for test in run.tests], cores

    planned = launch("plan -n 100,1000 --reproducible", ranks=2, cpus=CPUS)
    assert [test["fits"] for test in planned.tests] == [True, True]
    assert choices(planned) == choices(solve("-n 100,1000 --reproducible", ranks=2, cpus=CPUS))


@pytest.mark.parametrize("path", sorted(ROOT.glob("hpl.dat.d/*.dat")), ids=lambda path: path.name)
def test_ready_inputs(path):
    run = launch(f"plan '{path}' --gpu off", NO_RACE)
    assert (run.status, run.messages) == (0, [])
    orders = {int(word) for word in path.read_text().splitlines()[5].split() if word.isdigit()}
    assert {test["n"] for test in run.tests} == orders


def plan_for_record(options="", gpus=0, settings=None, **how):
    """On two ranks of 16 cores, N = 10000 took 8 s in multiplies and 2 s in panels. A rank's cores
    multiply at 100 GF/s, and a GPU adds 300."""
    parts = [{"name": "panel", "label": "panel", "share": 0.1}]
    test = invented.run(seconds=10.0, q=2, settings=settings, gpu_share=0.0)
    test["losses"] |= {"score_share": 0.4, "parts": parts}
    record = invented.record(test, rates=[1.0, 1.0], gpus=gpus)
    for profile, part in zip(record["machine"]["ranks"], record["tests"][0]["ranks"], strict=True):
        gpu = 300.0 if profile["gpu"] else 0.0
        profile["host_bytes"] = 8 << 30
        profile["gpu"] = profile["gpu"] and profile["gpu"] | {"usable_bytes": 40 << 30}
        planned = {"thread_gflops": 4.0, "gpu_gflops": gpu, "link_gbs": 50.0}
        part |= {"cpu_gflops": 100.0, "gpu_gflops": gpu or None, "planned_rates": planned}
    Path("nodes.json").write_text(json.dumps(record))
    return launch(f"plan --machine nodes.json -n 10000 {options}", **how)


@pytest.mark.parametrize(
    ("options", "gpus", "multiply_seconds"),
    [
        ("", 0, 8),
        ("--rates 25", 0, 2),
        ("--threads 4", 0, 32),
        ("--threads 4 --rates 50", 0, 4),
        ("--on 'host=node000 --threads 8'", 0, 16),
        ("--gpu off", 2, 32),
        ("--rates 6.25:700", 2, 4),
        ("--on 'gpu=Invented* --rates 6.25:800'", 1, 4),
        ("--gpu require --expect-gpus 2", 2, 8),
    ],
)
def test_options_apply_to_the_nodes_of_a_record(options, gpus, multiply_seconds):
    run = plan_for_record(options, gpus)
    assert (run.status, run.err) == (0, "")
    assert run.tests[0]["prediction"]["seconds"] == approx(multiply_seconds + 2)


def test_threads_beyond_the_cores_of_a_record_add_no_speed():
    run = plan_for_record("--threads 64")
    assert run.tests[0]["prediction"]["seconds"] == approx(10)
    assert "--threads has no effect on the speed past 16" in run.err


@pytest.mark.quick
def test_the_memory_of_a_records_gpus():
    def gib(options, **more):
        (test,) = plan_for_record(f"-n 50% {options}", gpus=2, **more).tests
        return 8 * test["n"] ** 2 / 2**30

    assert gib("") == approx(40, rel=0.05)
    assert gib("--gpu off") == approx(8, rel=0.05)
    assert gib("--gpu-memory 20G") == approx(20, rel=0.05)
    assert gib("--gpu-memory 60G") == approx(40, rel=0.05)
    assert gib("--gpu-memory 60G", settings={"gpu_memory": 40 << 30}) == approx(60, rel=0.05)


@pytest.mark.parametrize("ranks", [1, 2])
def test_gpus_are_counted_in_the_planned_job(ranks):
    assert plan_for_record("--expect-gpus 16 --grid 4x4", gpus=2, ranks=ranks).status == 0
    run = plan_for_record("--expect-gpus 16", gpus=2, ranks=ranks)
    assert run.status == 1
    assert "2 ranks like those of nodes.json drives 2" in run.messages[0]


@pytest.mark.gpu
def test_a_gpu_here_does_not_stand_for_one_in_the_record():
    run = plan_for_record("--gpu require", gpus=1, env=simulator())
    assert run.status == 1
    assert "rank 1 of nodes.json, on node000, has no GPU" in run.messages[0]


def test_what_a_record_cannot_tell_gets_a_warning():
    options = "--blas absent.so --split 1 --panel cpu --host-cores 2 --reproducible --rpeak 9"
    run = plan_for_record(f"{options} --balance 1:2:3 --on 'host=other --threads 1'", gpus=2)
    assert run.status == 0
    warned = {line.split()[2] for line in run.err.splitlines() if "has no effect" in line}
    assert warned == {word for word in options.split() if word[0] == "-"} | {"--balance"}
    assert "no rank matches --on host=other" in run.err
