"""hetlin compare, on real runs and on records edited from one."""

import os
import platform
from copy import deepcopy
from pathlib import Path

import pytest
from answers import solve
from invented import compare
from launching import BUILD, launch, needs_default_blas, simulator, write_input

# The worst conditioned orders of the range, those that come nearest to the bound, and the best.
QUICK_ORDERS = [1023, 982, 986, 993, 1045]
ORDERS = list(range(950, 1051)) if os.environ.get("HETLIN_THOROUGH") else QUICK_ORDERS


def sweep(options, env):
    """All of ORDERS in one record, though a list holds only 20."""
    lists = [",".join(map(str, ORDERS[i : i + 20])) for i in range(0, len(ORDERS), 20)]
    runs = [solve(f"-n {orders} {options}", env) for orders in lists]
    return runs[0].record | {"tests": [test for run in runs for test in run.tests]}


def check_same_within_rounding(run):
    assert run.status == 0
    assert f"Answers: the same within rounding at {len(ORDERS)} orders." in run.out
    assert len(run.out.splitlines()) < 25


def two_kernels():
    if platform.machine() != "x86_64" or "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the kernels to compare need an x86 CPU with AVX2")
    return "Sandybridge", "Haswell"


@needs_default_blas
def test_two_blas_kernels_agree():
    kernels = two_kernels()
    records = [sweep("", {"OPENBLAS_CORETYPE": k, "HETLIN_CPU_KERNEL": "blas"}) for k in kernels]
    run = compare(*records)
    check_same_within_rounding(run)
    assert "  blas.kernel: {} -> {}\n".format(*kernels) in run.out
    assert "Machine: no change.\nSettings: no change.\n" in run.out


@pytest.mark.gpu
def test_two_orders_of_summation_agree():
    records = [sweep("--split 1", simulator(sum_order=way)) for way in ("forward", "backward")]
    run = compare(*records)
    check_same_within_rounding(run)
    versions = [record["software"]["cuda"]["cublas"] for record in records]
    assert "  cuda.cublas: {} -> {}\n".format(*versions) in run.out
    assert "  cuda.math_mode: default -> pedantic\n" in run.out
    assert "Speed: not compared, as a.json is of a simulated run.\n" in run.out


@pytest.mark.parametrize(("elements", "status"), [(0, 0), (1, 2), (1045, 2)])
def test_one_part_in_1e8_is_seen_though_the_residual_passes(elements, status):
    right = solve("-n 1045").record
    write_input({13: "1e9"})
    options = f"HPL.dat -n 1045 --nb 1045 --blas '{BUILD}/tests/runs/libfaulty-blas.so'"
    disturbed = launch(options, {"FAULTY_X_COUNT": elements, "FAULTY_X_ERROR": 1e-8})
    assert [test["status"] for test in disturbed.tests] == ["passed"]
    for records in (right, disturbed.record), (disturbed.record, right):
        run = compare(*records)
        assert run.status == status
        assert ("different beyond rounding at 1 order" in run.out) == (status == 2)


@pytest.mark.quick
def test_tiny_orders_agree_across_grids_and_blocks():
    orders = "-n 0,1,2,3,4,5,7,12,29,64"
    run = compare(solve(orders).record, solve(f"{orders} --nb 1,5 --grid 2x2", ranks=4).record)
    assert run.status == 0
    for change in "ranks: 1 -> 4", "grid: 1x1 -> 2x2", "nb: 64 -> 1, 5":
        assert f"  {change}\n" in run.out


@pytest.fixture
def base():
    return solve("-n 100").record


def edited(record, *edits):
    """One test for each edit: the record's first, with those keys replaced."""
    return deepcopy(record | {"tests": [record["tests"][0] | edit for edit in edits]})


def moved(record, share):
    """The edit that moves x by this share of its length."""
    test = record["tests"][0]
    projections = [value + share * test["norm2_x"] for value in test["projections"]]
    return {"projections": projections, "fingerprint": "f" * 16}


@pytest.mark.quick
def test_a_record_is_identical_to_itself(base):
    run = compare(base, base)
    assert (run.status, run.err) == (0, "")
    assert "Answers: identical at 1 order.\n" in run.out
    assert run.out.endswith("Software: no change.\nMachine: no change.\nSettings: no change.\n")


def test_one_rank_speaks_and_all_end_alike(base):
    run = compare(base, edited(base, moved(base, 1e-8)), ranks=3, statuses=True)
    assert run.status == 2
    assert run.out.count("N = 100: x differs by 1.0e-08 of its length") == 1


@pytest.mark.quick
def test_one_bad_repeat_among_many_is_found(base):
    repeats = edited(base, {}, {}, moved(base, 1e-8), {})
    assert compare(base, repeats).status == compare(repeats, base).status == 2


def test_residuals_widen_the_bound_only_so_far(base):
    sloppy, luckiest = {"norm2_r": 1.0}, {"norm2_r": 0.0}
    assert compare(edited(base, sloppy), edited(base, sloppy | moved(base, 1e-8))).status == 2
    assert compare(edited(base, luckiest), edited(base, moved(base, 1e-14))).status == 0


def test_a_failed_test_is_never_the_same(base):
    failed = edited(base, {"status": "failed"})
    for first, culprit in (base, "b.json"), (failed, "both records"):
        run = compare(first, failed)
        assert run.status == 2
        assert f"wrong at 1 order.\n  N = 100: the residual check failed in {culprit}\n" in run.out
        assert "Speed: no valid rate" in run.out


def test_unchecked_answers_compare_only_by_their_bits():
    write_input({13: "-1"})
    first, second = (launch(f"HPL.dat --nb {nb}").record for nb in (8, 50))
    assert compare(first, first).status == 0
    run = compare(first, second)
    assert run.status == 1
    assert "b.json has no projections of x at N = 100" in run.messages[0]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"n": 101}, "no order in common"),
        ({"precision": "fp32"}, "no order in common"),
        ({"status": "skipped", "reason": "too large"}, "b.json holds no test that gave an answer"),
    ],
)
def test_records_without_a_common_problem(base, edit, cause):
    run = compare(base, edited(base, edit))
    assert run.status == 1
    assert cause in run.messages[0]


def test_a_foreign_file_is_named(base):
    run = compare(base, {"format": 1})
    assert (run.status, run.out) == (1, "")
    assert "b.json" in run.messages[0]


def test_what_is_left_out_is_counted(base):
    more = edited(base, {}, {"n": 7, "status": "failed"}, {"n": 8}, {"status": "error"})
    run = compare(base, more)
    assert run.status == 0
    assert (
        "Left out of b.json: 2 tests that the other record has no answer to, of which 1 failed; "
        "1 test that gave no answer.\n"
    ) in run.out


def timed(record, rates):
    return edited(record, *({"gflops": float(rate)} for rate in rates))


@pytest.mark.parametrize(
    ("before", "after", "verdict", "detail"),
    [
        ([99, 100, 101], [94, 95, 96], "slower", "(-5.0%), beyond the 2.0% spread of 3 and 3 runs"),
        ([99, 100, 101], [110], "faster", "(+10.0%), beyond the 2.0% spread of 3 and 1 runs"),
        ([99, 100, 101], [90, 95, 99], "within the spread of repeats", "within the 9.0% spread"),
        ([20, *[100] * 9], [97] * 10, "slower", "beyond the 0.0% spread of 10 and 10 runs"),
        ([100], [50, 50], "too few repeats to tell", "100.0 -> 50.0 GF/s (-50.0%)\n"),
    ],
)
def test_speed_is_held_against_the_spread(base, before, after, verdict, detail):
    run = compare(timed(base, before), timed(base, after))
    assert run.status == 0
    assert f"Speed: {verdict} at 1 order" in run.out
    assert detail in run.out


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"from_earlier_job": True}, "resumed or from an earlier job"),
        ({"resumed_from_step": 3}, "resumed or from an earlier job"),
        ({"faults": [{"step": 3, "repaired": True}]}, "with a fault"),
    ],
)
def test_only_a_job_s_own_undisturbed_tests_give_its_speed(base, edit, cause):
    mixed = edited(base, *[edit | {"gflops": 200.0}] * 3, {"gflops": 100.0})
    run = compare(timed(base, [99, 100, 101]), mixed)
    assert run.status == 0 and "100.0 -> 100.0 GF/s" in run.out
    assert f"  Not counted in b.json: 3 tests {cause}\n" in run.out
    warned = "An earlier job ran all or part of 3 tests of b.json" in run.out
    assert warned == ("faults" not in edit)


def test_ranks_that_sat_out_are_given_with_the_speed():
    whole, half = (solve(f"-n 100 --grid {grid}", ranks=2).record for grid in ("1x2", "1x1"))
    assert "; ranks that sat out: 0 -> 1\n" in compare(whole, half).out


def test_repeats_are_told_from_a_sweep():
    swept, repeated = solve("-n 100 --nb 8,16,32").record, solve("-n 100 --repeat 3").record
    assert "Speed: too few repeats to tell" in compare(swept, swept).out
    run = compare(swept, repeated)
    assert "N = 100, fastest settings: " in run.out
    assert "spread of 1 and 3 runs" in run.out


def test_a_large_job_is_summarised(base):
    rank = base["machine"]["ranks"][0]
    before = edited(base, *({"n": n} for n in range(100, 200)))
    before["machine"]["ranks"] = [rank | {"host": f"node{i}"} for i in range(10000)]
    after = deepcopy(before)
    for i in range(5):
        after["machine"]["ranks"][i] = rank | {"host": f"spare{i}\x1b[2J", "cpu": "Abacus"}
    after["software"]["mpi"] = "Pigeons 2"
    for test in after["tests"]:
        test |= moved(base, 1e-3)
    run = compare(before, after)
    assert run.status == 2
    assert len(run.out.splitlines()) < 25
    assert f"  mpi: {base['software']['mpi']} -> Pigeons 2\n" in run.out
    assert f"  cpu: {rank['cpu']} -> Abacus (5 ranks), {rank['cpu']} (9995 ranks)\n" in run.out
    assert "  host: node0, node1, node2 and 2 more and 9995 in common -> spare0?[2J, " in run.out
