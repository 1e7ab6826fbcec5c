"""HPL-MxP: the answers, the factors, the check that there were any, and the report."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from launching import (
    BUILD,
    HANG_SECONDS,
    HETLIN,
    THOROUGH,
    command_line,
    environment,
    launch,
    on_ranks,
    simulator,
    thorough,
    write_input,
)
from pacing import VirtualClock
from pytest import approx
from report_rules import FORMULA, looks_like_a_result

FORMATS = ["fp32", "tf32", "bf16", "fp16"]
ALL = f"--precision {','.join(FORMATS)}"
SKIPPING = f"--blas '{BUILD}/tests/runs/libskipping-blas.so' --threads 1"


def norms(n):
    """The infinity norms of A, x and b, from the definition and by Gauss-Seidel."""
    state, columns = 100, []
    for _ in range(n + 1):
        columns.append([])
        for _ in range(n):
            state = (6364136223846793005 * state + 1) % 2**64
            columns[-1].append(0.5 - state / 2**64)
    b, x = columns.pop(), [0.0] * n
    rows = [[0 if i == j else columns[j][i] for j in range(n)] for i in range(n)]
    diagonal = [sum(map(abs, row)) for row in rows]
    for _ in range(60):
        for i, row in enumerate(rows):
            x[i] = (b[i] - sum(a * v for a, v in zip(row, x, strict=True))) / diagonal[i]
    return 2 * max(diagonal), max(map(abs, x)), max(map(abs, b))


NORMS = {n: norms(n) for n in (29, 100, 211)}


def check_answer(test):
    assert test["status"] == "passed" and test["residual"] < 16, test["settings"]
    assert 1 <= test["iterations"] <= 3, test["settings"]
    if test["n"] in NORMS:
        found = [test[key] for key in ("norm_a", "norm_x", "norm_b")]
        assert found == approx(NORMS[test["n"]], rel=1e-11), test["settings"]


def solve(arguments, env=None, count=None, **how):
    run = launch(arguments, env, **how)
    assert run.status == 0
    assert run.tests and len(run.tests) == (count or len(run.tests))
    for test in run.tests:
        check_answer(test)
    return run


def factor_errors(arguments, env=None, **how):
    """For each test, ‖(A - LU)v‖ over that of a plain serial LU in the same format."""
    program = str(BUILD / "tests/runs/factor_error")
    command = [program if word == str(HETLIN) else word for word in command_line(arguments, **how)]
    out = subprocess.check_output(command, env=environment(env), text=True, timeout=HANG_SECONDS)
    return {name: float(a) / float(b) for name, a, b in map(str.split, out.splitlines())}


def test_every_small_order_passes():
    orders = range(3, 130, 1 if THOROUGH else 5)
    solve(f"-n {','.join(map(str, orders))} --nb 1,7,32 {ALL}", count=len(orders) * 3 * 4)


@pytest.mark.parametrize("kernel", ["blas", "plain"])
@pytest.mark.threads
def test_large_enough_for_tiles_and_layers(kernel):
    solve(f"-n 1201 --nb 48,500 {ALL}", {"HETLIN_CPU_KERNEL": kernel}, count=8)


@pytest.mark.parametrize("balance", [thorough("off"), "3:1:2:1:1:2:1:1:4:1:1:2"])
def test_every_grid_on_the_cpu(balance):
    arguments = f"-n 29,211 --nb 8 --grid 3x4,4x1,1x3,2x2 --balance {balance} {ALL}"
    run = solve(arguments, ranks=12, count=32)
    assert (run.tests[1]["layout"] == "weighted") == (balance != "off")


@pytest.mark.gpu
@pytest.mark.waits
@pytest.mark.parametrize("memory", ["auto", "200K"])
def test_every_split_and_panel_on_the_gpu(memory):
    arguments = f"-n 211 --nb 16 --split 0,0.4,1,auto --panel cpu,gpu,5 --gpu-memory {memory}"
    run = solve(f"{arguments} {ALL}", simulator(seed=5, gflops=1000), count=48)
    assert all((0 < t["ranks"][0]["stored_on_gpu"] < 1) == (memory != "auto") for t in run.tests)
    assert run.tests[7]["ranks"][0]["panels"] == {"cpu": 0, "handed_over": 0, "gpu": 14}


@pytest.mark.gpu
def test_a_weighted_grid_of_gpus_and_cpus():
    arguments = "-n 211 --nb 8 --grid 3x4 --split 0.5,1 --panel auto --gpu-memory 60K"
    weights = "--balance 3:1:2:1:1:2:1:1:4:1:1:2"
    no_gpu = on_ranks([1, 6], "export CUDA_VISIBLE_DEVICES=")
    run = solve(f"{arguments} {weights} {ALL}", simulator(), ranks=12, before=no_gpu, count=8)
    assert any(0 < rank["stored_on_gpu"] < 1 for rank in run.tests[0]["ranks"])


@pytest.mark.gpu
@pytest.mark.quick
def test_the_gpu_gets_narrow_operands_and_does_the_refinement():
    env = simulator(call_log="calls") | {"NVIDIA_TF32_OVERRIDE": 1}
    run = solve("-n 211 --nb 16 --split 1 --precision fp16", env)
    calls = dict(map(str.split, Path("calls").read_text().splitlines()))
    assert int(calls["cublasGemmEx"]) >= 13 and int(calls["cublasSgemv"]) >= 4 * 13
    seconds = run.tests[0]["ranks"][0]["seconds"]
    assert seconds["gpu"]["refine"] > 0 and "multiply" not in seconds["cpu"]
    assert "in FP32" not in run.out


@pytest.mark.parametrize(
    "arguments, env, ranks",
    [
        ("-n 1024 --nb 64", {}, 1),
        ("-n 500 --nb 24 --grid 2x3 --balance 1:2:1:3:1:1", {}, 6),
        pytest.param(
            "-n 500 --nb 32 --grid 2x1 --split 0.6", simulator(), 2, marks=pytest.mark.gpu
        ),
        # L21 and U12 both travel in the narrow format.
        pytest.param(
            "-n 300 --nb 16 --grid 2x2 --split 0.6", simulator(), 4, marks=pytest.mark.gpu
        ),
        # Both solves are by inverted blocks. A narrow one has two unequal bands.
        pytest.param(
            "-n 1200 --nb 576 --split 1 --panel gpu",
            simulator(gflops=1e4),
            1,
            marks=pytest.mark.gpu,
        ),
    ],
)
def test_the_factors_are_as_good_as_a_serial_lu_s_and_no_better(arguments, env, ranks):
    ratios = factor_errors(f"{arguments} {ALL}", env, ranks=ranks)
    assert list(ratios) == FORMATS
    assert all(0.25 < ratio < 4 for ratio in ratios.values()), ratios


@pytest.mark.parametrize("precision", FORMATS)
@pytest.mark.parametrize(
    "n, call, rows", [(256, 1, 0), (992, 12, 0), (992, 29, 0), (4096, 3, 2000)]
)
def test_one_skipped_tile_is_seen(precision, n, call, rows):
    env = {"SKIPPING_DEPTH": n // 16, "SKIPPING_CALL": call, "SKIPPING_ROWS": rows}
    arguments = f"-n {n} --nb {n // 16} --precision {precision} {SKIPPING}"
    run = launch(arguments, env)
    assert (run.status, run.tests[0]["status"]) == (2, "failed")
    assert run.tests[0]["residual"] < 16, "GMRES hides it"
    assert "the factors are wrong" in run.tests[0]["reason"]
    assert "FAILED" in run.out and "PASSED" not in run.out
    if n < 1000:
        assert factor_errors(arguments, env)[precision] > 4


def test_skipping_every_update_is_seen_at_full_size():
    run = launch(f"-n 15000 --nb 240 --precision bf16 {SKIPPING}", {"SKIPPING_DEPTH": 240})
    assert (run.status, run.tests[0]["status"]) == (2, "failed")
    assert run.tests[0]["residual"] < 16 and run.tests[0]["iterations"] > 1
    assert "the factors are wrong" in run.out


def test_no_convergence_in_50_iterations_fails():
    write_input({6: "3 100", 5: 2, 13: "1e-30"})
    run = launch("--precision fp16")
    assert run.status == 2
    test = run.tests[1]
    assert (test["status"], test["iterations"]) == ("failed", 50)
    assert len(test["refinement"]["residuals"]) == 51 and test["residual"] < 1
    assert "did not converge in 50 iterations" in run.out


@pytest.mark.parametrize("given, applied", [("-1", 16), ("1000", 16), ("0.05", 0.05)])
def test_the_threshold_is_16_at_most_and_never_off(given, applied):
    write_input({13: given})
    run = solve("--precision bf16")
    *earlier, last = run.tests[0]["refinement"]["residuals"]
    assert last < applied <= min(earlier) and run.tests[0]["refinement"]["threshold"] == applied
    assert "1 tests completed and passed" in run.out


@pytest.mark.quick
def test_the_report_cannot_pass_for_hpl_s():
    run = solve("-n 211 --nb 16,32 --precision bf16")
    test = run.tests[0]
    refinement = test["refinement"]
    assert (test["precision"], test["rpeak"]) == ("bf16", None)
    assert refinement["lu_seconds"] < test["seconds"] and refinement["lu_gflops"] > test["gflops"]
    assert test["gflops"] == approx((2 / 3 * 211**3 + 1.5 * 211**2) / test["seconds"] / 1e9)
    assert refinement["residuals"][-1] == approx(test["residual"], rel=0.5, abs=0.05)
    for figure in [test["gflops"], refinement["lu_gflops"], *refinement["residuals"]]:
        assert f"{figure:.4e}" in run.out
    assert "HPL-MxP in bf16, not an FP64 result" in run.out
    assert "The sweep of HPL-MxP in bf16" in run.out
    assert "rounded the operands to bf16 and multiplied them in FP32" in run.out
    own = [line for line in run.out.splitlines()[2:] if not line.startswith(FORMULA)]
    assert not list(filter(looks_like_a_result, own))


def test_a_sweep_over_precisions_keeps_fp64_s_row_and_bits():
    alone = launch("-n 500 --reproducible").tests[0]
    run = launch("-n 500 --reproducible --precision fp16,FP64,fp16")
    assert [test["precision"] for test in run.tests] == ["fp16", "fp64", "fp16"]
    assert run.tests[1]["fingerprint"] == alone["fingerprint"]
    assert run.tests[0]["fingerprint"] == run.tests[2]["fingerprint"]
    assert len(re.findall(r"^WR", run.out, re.MULTILINE)) == 1


def test_the_singular_orders_are_refused():
    run = launch("-n 0,1,2,3 --precision fp32")
    assert [test["status"] for test in run.tests] == ["passed", "skipped", "skipped", "passed"]
    assert run.status == 1 and "order 2 is singular" in run.err


@pytest.mark.gpu
def test_a_format_that_one_gpu_lacks_is_refused_at_once():
    old = on_ranks([1], "export CUDASIM_FAIL=old-chip")
    run = launch("-n 100 --precision fp16,bf16", simulator(), ranks=2, before=old)
    assert (run.status, run.out, len(run.messages)) == (1, "", 1)
    assert re.search(r"rank 1 .* has no bf16; it has fp64, fp32, fp16$", run.messages[0])
    solve("-n 100 --precision fp16", simulator(), ranks=2, before=old)


def test_a_blas_without_fp32_is_refused():
    run = launch(f"-n 100 --precision fp32 --blas '{BUILD}/tests/runs/libfaulty-blas.so'")
    assert run.status == 1 and "cblas_sgemm" in run.messages[0]


@pytest.mark.gpu
def test_memory_holds_root_two_times_the_order():
    def planned(precision):
        env = simulator(memory=80e9, gflops=5e4)
        return launch(f"plan -n 80% --nb 1024 --precision {precision}", env).tests[0]

    wide, single = planned("fp64"), planned("fp16")
    assert single["n"] / wide["n"] == approx(2**0.5, rel=0.02)
    assert single["memory_bytes"] < 1.1 * wide["memory_bytes"]


def test_the_loss_chain_counts_refinement_and_predicts_only_its_own_precision():
    test = solve("-n 1000 --precision fp32", clock=VirtualClock(0.1)).tests[0]
    shares = {part["name"]: part["share"] for part in test["losses"]["parts"]}
    assert test["losses"]["from"] == "measured rates" and shares["refinement"] > 0
    assert abs(test["losses"]["unaccounted_share"]) < 0.001
    Path("record.json").rename("nodes.json")
    planned = launch("plan -n 1000 --precision fp32 --machine nodes.json").tests[0]
    assert planned["prediction"]["seconds"] == approx(test["seconds"])
    refused = launch("plan -n 1000 --machine nodes.json")
    assert refused.status == 1 and "--precision fp64" in refused.messages[0]


def test_tune_writes_its_precision():
    tuned = launch("tune -n 300 --precision tf32 --budget 0.5s -o HPL.dat", record=False)
    assert tuned.status == 0
    runs = json.loads(Path("HPL.dat.json").read_text())["tests"]
    assert {test["precision"] for test in runs} == {"tf32"}
    assert solve("").tests[0]["precision"] == "tf32"
    assert launch("tune --precision fp32,fp16 -o HPL.dat", record=False).status == 1


@pytest.mark.gpu
def test_the_balancer_follows_the_format_s_rate():
    """The simulated GPU is 16 times as fast in FP16, and a CPU no faster than in FP32."""
    arguments = "-n 600 --nb 32 --host-cores 0 --reproducible --precision fp32,fp16"
    single, half = solve(arguments, simulator(gflops=100)).tests
    assert single["gpu_share"] < 0.7 < 0.8 < half["gpu_share"]
