"""--on and --expect-gpus, in whole jobs on one host."""

import socket

import pytest
from answers import solve
from launching import BUILD, FOUR_CORES, launch, on_ranks, simulator, write_input

HOST = socket.gethostname()
NO_GPU_ON_RANK_0 = on_ranks([0], "export CUDA_VISIBLE_DEVICES=")


def threads(run):
    return [rank["threads"] for rank in run.tests[0]["ranks"]]


def test_a_rule_by_host_and_rules_that_match_nobody():
    blas = f"{BUILD}/tests/runs/libfaulty-blas.so"
    rules = [f'host={HOST} --threads 3 --blas "{blas}"', "host=absent* --threads 5"]
    rules += ["gpu=* --threads 7"]
    run = solve("-n 100 --threads 2 " + " ".join(f"--on '{rule}'" for rule in rules), ranks=2)
    assert threads(run) == [3, 3]
    assert {rank["blas"]["library"] for rank in run.record["machine"]["ranks"]} == {blas}
    assert run.tests[0]["settings"]["on"] == rules
    unmatched = [line.split()[-1] for line in run.err.splitlines() if "no rank matches" in line]
    assert unmatched == ["host=absent*", "gpu=*"]


def test_rules_outrank_plain_options_and_the_command_lines_come_last():
    write_input(extra="hetlin: --on 'host=* --threads 2' --on 'host=* --threads 3'\n")
    assert threads(solve("--threads 1")) == [3]
    assert threads(solve("--on 'host=* --threads 4' --threads 1")) == [4]


@pytest.mark.gpu
@pytest.mark.parametrize("where", ["command line", "file"])
@pytest.mark.quick
def test_a_rule_by_gpu_model(where):
    rule = "--on 'gpu=simulated G* --threads 3 --split 1 --host-cores 1 --gpu-memory 1M'"
    write_input(extra=f"hetlin: {rule}\n" if where == "file" else "")
    arguments = f"--grid 1x2 --threads 1 --split 0 --host-cores 0 {rule * (where != 'file')}"
    run = solve(arguments, simulator() | FOUR_CORES, ranks=2, before=NO_GPU_ON_RANK_0)
    assert threads(run) == [1, 3]
    with_gpu = run.tests[0]["ranks"][1]
    assert len(with_gpu["host_cpus"]) == 1
    assert "multiply" not in with_gpu["seconds"]["cpu"]
    assert run.tests[0]["gpu_share"] > 0
    assert run.record["machine"]["ranks"][1]["gpu"]["usable_bytes"] == 2**20
    assert "no rank matches" not in run.err


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("pattern", "device"),
    [("gpu=Simulated GPU", "cpu"), ("host=*", "cpu"), ("gpu=Simulated", "Simulated GPU")],
)
def test_a_rule_turns_a_gpu_off(pattern, device):
    run = solve(f"-n 100 --on '{pattern} --gpu off'", simulator())
    assert run.tests[0]["ranks"][0]["device"] == device


@pytest.mark.parametrize(
    ("line", "arguments", "words"),
    [
        ("", "--on 'host=* --nb 8'", ["--on", "--nb must be the same"]),
        ("", "--on host=a --threads 2", ["--on", "in quotes"]),
        ("hetlin: --on 'node=a --threads 2'", "", ["HPL.dat:32", "host="]),
        ("", "--on 'host=* --blas ./absent.so'", ["absent.so", f"rank 0 on {HOST}"]),
        ("", "--on 'host=* --gpu require'", ["--gpu require", f"rank 0 on {HOST}"]),
        ("hetlin: --expect-gpus 1", "", ["--expect-gpus 1", "drives 0", HOST]),
    ],
)
def test_a_job_that_cannot_start_gets_one_message(line, arguments, words):
    write_input(extra=line)
    run = launch(arguments, ranks=2, statuses=True)
    assert (run.status, run.out) == (1, "")
    (message,) = run.err.splitlines()
    assert [word for word in words if word not in message] == []


@pytest.mark.gpu
@pytest.mark.parametrize(("devices", "ranks", "driven"), [(1, 4, 1), (2, 4, 2), (4, 3, 2)])
def test_expect_gpus_counts_the_distinct_gpus_driven(devices, ranks, driven):
    how = {"env": simulator(devices=devices), "ranks": ranks, "before": NO_GPU_ON_RANK_0}
    run = solve(f"-n 29 --expect-gpus {driven}", **how)
    assert run.tests[0]["settings"]["expect_gpus"] == driven
    for wrong in (driven - 1, driven + 1):
        run = launch(f"-n 29 --expect-gpus {wrong}", statuses=True, **how)
        assert (run.status, run.out) == (1, "")
        (message,) = run.messages
        assert f"--expect-gpus {wrong}, but the job drives {driven};" in message
