"""The guard finds injected faults, names their rank and repairs the run, with no false alarm."""

import re
import signal
from pathlib import Path

import pytest
from answers import check_answer
from interrupting import CHECKPOINT, FOLDER, Job, columns, manifest, stop_midway
from launching import BUILD, THOROUGH, launch, need_root, on_ranks, simulator, thorough
from pacing import VirtualClock
from pytest import approx
from report_rules import check_report

SITES = ["trailing", "panel", "u", "swap"]
EVERY = "--precision fp64,fp32,tf32,bf16,fp16"


def inject(step, rank, site="trailing", bit=62, entry=0):
    return f"--inject step={step},rank={rank},site={site},bit={bit},entry={entry}"


def check_clean(run):
    assert run.status == 0 and all(test["faults"] == [] for test in run.tests)
    closest = max(test["guard"]["closest"] for test in run.tests)
    print(f"{len(run.tests)} clean runs, closest {closest:.3f}")
    assert 0 < closest < 0.5


@pytest.mark.parametrize(
    "arguments, env, ranks",
    [
        (f"-n {','.join(map(str, range(3, 400, 9 if THOROUGH else 49)))} --nb 1,32 --guard", {}, 1),
        thorough(
            "-n 982,986,993,1023 --nb 16,64,128 --grid 1x1,2x2 --guard", {}, 4
        ),  # ill-conditioned
        ("-n 3,29,100,210 --nb 7,32 --grid 2x2,1x4,3x1 --balance 1:2:1:3 --guard=2", {}, 4),
        pytest.param(
            "-n 64,211 --nb 8 --grid 1x2,2x1 --split 0,0.5,1 --gpu-memory 150K --guard=3",
            simulator(),
            2,
            marks=[pytest.mark.gpu, pytest.mark.waits],
        ),
    ],
)
@pytest.mark.threads
def test_no_false_alarm(arguments, env, ranks):
    check_clean(launch(f"{arguments} {EVERY}", env, ranks=ranks))


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_fault_is_found_named_and_repaired(site, device):
    rank = SITES.index(site)
    arguments = f"-n 500 --nb 16 --grid 2x2 --guard=1 {inject(9, rank, site, 45)} --balance off"
    env = simulator() if device == "gpu" else {}
    run = launch(f"{arguments} --split 1 --panel gpu", env, ranks=4, statuses=True)
    assert run.status == 2
    (test,) = run.tests
    check_answer(test)
    check_report(run.out, run.record, run.err)
    (fault,), (flip,) = test["faults"], test["injected"]
    assert (fault["step"], fault["repaired"]) == (9, True) and rank in fault["ranks"]
    assert flip["device"] == device and 0 < abs(flip["after"] / flip["before"] - 1) < 0.01
    suspect = fault["suspects"][fault["ranks"].index(rank)]
    assert "was injected" in run.out and f"rank {rank} on {suspect['host']}" in run.err
    if site == "trailing":
        assert fault["ranks"] == [rank] and suspect["device"] in (device, "either")
    if device == "gpu":
        assert suspect["gpu"]["uuid"] in run.out and suspect["gpu"]["pci_address"] in run.out
    Path("record.json").rename("injected.json")
    assert "injected" in launch("report injected.json --top500", record=False).err


@pytest.mark.gpu
def test_the_device_is_told_where_only_one_touched_the_columns():
    devices = set()
    for entry in range(5):
        arguments = f"-n 500 --nb 16 --guard=1 --split 1 {inject(2, 0, entry=entry)}"
        (test,) = launch(arguments, simulator()).tests
        devices.add(test["faults"][0]["suspects"][0]["device"])
    assert "gpu" in devices and "cpu" not in devices


@pytest.mark.parametrize("precision, bit", [("fp32", 30), ("tf32", 30), ("bf16", 14), ("fp16", 15)])
@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.quick
def test_an_operand_is_flipped_in_its_own_format(precision, bit, device):
    arguments = f"-n 211 --nb 16 --precision {precision} --guard {inject(3, 0, 'panel', bit)}"
    run = launch(f"{arguments} --split 1", simulator() if device == "gpu" else {})
    (test,) = run.tests
    flip = test["injected"][0]
    assert flip["after"] == flip["before"] * (-1 if bit == 15 else 2.0**128)
    assert (run.status, test["status"], len(test["faults"])) == (2, "passed", 1)


def test_without_the_guard_only_the_residual_tells():
    run = launch(f"-n 500 --nb 16 --grid 2x2 {inject(9, 1, bit=45)}", ranks=4)
    assert (run.status, run.tests[0]["status"]) == (2, "failed") and "faults" not in run.tests[0]


@pytest.mark.parametrize(
    "fault, cause",
    [
        (inject(7, 0), "no step 7"),
        (inject(0, 2), "no rank 2"),
        (inject(0, 0, "u", 16), "no bit 16; fp16 has 16"),
        (inject(6, 0, bit=3), "nothing at the site"),
        (inject(0, 1, bit=3), "sits this test out"),
        (inject(0, 0, "lower"), "a site of trailing"),
        ("--inject step=1,rank=0,site=u", "is not step=K"),
        ("--guard=0", "--guard"),
    ],
)
def test_a_place_that_does_not_exist_is_an_error(fault, cause):
    run = launch(f"-n 100 --nb 16 --grid 1x1 --precision fp16 {fault}", ranks=2)
    assert run.status == 1 and cause in run.messages[0] and "PASSED" not in run.out


@pytest.mark.threads
@pytest.mark.quick
def test_a_repair_goes_back_to_the_last_checkpoint_and_no_fault_is_saved():
    arguments = f"-n 500 --nb 16 --grid 2x1 --guard {CHECKPOINT} --checkpoint-every 0.01s"
    run = launch(f"{arguments} {inject(14, 1, bit=50)}", clock=VirtualClock(0.05), ranks=3)
    (test,) = run.tests
    check_answer(test)
    before, after = run.err.split("The guard found a fault")
    assert run.status == 2 and len(test["faults"]) == 1
    assert 0 < columns(before, "saved")[-1] <= 14 * 16
    assert columns(after, "saved")[0] > columns(before, "saved")[-1]


def test_a_fault_is_remembered_across_a_resume():
    arguments = f"-n 500 --nb 16 --guard=1 {inject(0, 0)}"
    assert stop_midway(arguments).status == 2
    run = launch(f"-n 500 {CHECKPOINT} --guard", ranks=2)
    (test,) = run.tests
    check_answer(test)
    assert run.status == 2 and len(test["faults"]) == len(test["injected"]) == 1


def test_a_fault_is_remembered_though_no_save_follows_it():
    arguments = f"-n 500 --nb 16 {CHECKPOINT} --guard=1 {inject(0, 0)}"
    with Job(arguments, clock=VirtualClock(0.05)) as job:
        job.wait_until(lambda: (FOLDER / "hetlin.checkpoint").exists())
    assert manifest()["state"]["column"] == 0
    run = launch(f"-n 500 {CHECKPOINT} --guard")
    (test,) = run.tests
    check_answer(test)
    assert run.status == 2 and [fault["repaired"] for fault in test["faults"]] == [True]


def test_a_stop_does_not_wait_for_a_repair():
    arguments = f"-n 500 --nb 16 {CHECKPOINT} --guard=1000 {inject(0, 0)}"
    with Job(arguments, clock=VirtualClock(0.05)) as job:
        job.wait_until(lambda: job.clock.seconds > 0.5)
        job.ask(signal.SIGTERM)
        run = job.finish()
    (test,) = run.tests
    assert (run.status, test["status"]) == (2, "stopped") and "saved step" not in run.err
    assert [fault["repaired"] for fault in test["faults"]] == [False]
    assert len(manifest()["state"]["test"]["faults"]) == 1


def test_a_finished_row_that_goes_bad_is_not_saved():
    """The row has passed its check by then. Only the pause takes time, and a save follows it."""
    blas = f"--blas '{BUILD}/tests/runs/libfaulty-blas.so'"
    env = {"FAULTY_DEPTH": 16, "FAULTY_ERROR": 1, "FAULTY_DELAY": 12}
    arguments = f"-n 500 --nb 16 --guard=1 {blas} {CHECKPOINT} --checkpoint-every 0.3s"
    run = launch(arguments, env, clock=VirtualClock(1))
    (test,) = run.tests
    check_answer(test)
    assert run.status == 2 and test["faults"][0]["step"] < 20


def test_a_repair_that_cannot_read_the_checkpoint_leaves_it():
    assert stop_midway("-n 500 --nb 16").status == 75
    arguments = f"-n 500 --nb 16 {CHECKPOINT} --guard=1 {inject(20, 0)}"
    with Job(arguments, clock=VirtualClock(0.05)) as job:
        job.wait_for("resuming from")
        file = next(FOLDER.glob("*.trailing")).rename("hidden")
        run = job.finish()
    assert run.status == 2 and "cannot read" in run.err
    file.rename(FOLDER / manifest()["state"]["files"][-1]["name"])
    check_answer(launch(f"-n 500 {CHECKPOINT}").tests[0])


def test_a_fault_that_keeps_returning_fails_the_test():
    blas = f"--blas '{BUILD}/tests/runs/libskipping-blas.so'"
    run = launch(f"-n 200 --nb 16 --precision fp32 --guard {blas}", {"SKIPPING_DEPTH": 16})
    (test,) = run.tests
    assert (run.status, test["status"], test["gflops"]) == (2, "failed", 0)
    assert [fault["repaired"] for fault in test["faults"]] == [False] * 3
    assert "a fault keeps returning" in run.out


def totals(record, **only):
    cells = [cell for cell in record["campaign"]["cells"] if only.items() <= cell.items()]
    return {key: sum(cell["counts"][key] for cell in cells) for key in cells[0]["counts"]}


def test_a_campaign():
    run = launch("faults -n 128 --nb 8 --trials 360 --seed 7 --balance off", ranks=4)
    counts = totals(run.record)
    outcomes = ["harmless", "absorbed", "guard", "residual", "silent"]
    assert run.status == 0 and sum(counts[outcome] for outcome in outcomes) == 360
    assert counts["silent"] == 0 and counts["named"] == counts["guard"] > 100
    assert counts["wrong_caught"] >= 0.98 * counts["wrong"] > 30
    assert totals(run.record, precision="fp64", bits="mantissa")["harmless"] > 0
    assert totals(run.record, precision="fp64", site="trailing", bits="sign")["harmless"] == 0
    assert re.search(rf"^all +all +360 +{counts['harmless']} .* \(\d+\.\d-\d+\.\d\)", run.out, re.M)


@pytest.mark.gpu
def test_a_campaign_is_seeded_and_runs_on_gpus():
    def campaign(seed):
        arguments = f"faults -n 64 --trials 48 --precision fp64,fp16 --split 1 --seed {seed}"
        run = launch(f"{arguments} --panel gpu --balance off", simulator(), ranks=2)
        assert run.status == 0 and totals(run.record)["named"] == totals(run.record)["guard"]
        return run.record["campaign"]["cells"]

    assert campaign(1) == campaign(1) != campaign(2)


def nodes(run):
    return {node["host"]: node for node in run.record["burn_in"]["nodes"]}


def named_hosts(before=":"):
    """Each rank in a namespace of its own, as the host node<rank>."""
    need_root()
    start = 'exec unshare --uts sh -c \'hostname node$TEST_RANK; exec "$@"\' sh "$@"'
    return f"{before}; {start}"


def test_a_burn_in_names_the_faulty_node_and_the_slow_one():
    before = named_hosts(on_ranks([2], "export PACED_GFLOPS=0.05"))
    arguments = "-n 300,9000000 --nb 32 --grid 1x3 --balance off --guard=1 --repeat 3"
    run = launch(f"{arguments} {inject(1, 0)}", clock=VirtualClock(0.2), ranks=3, before=before)
    assert run.status == 2
    assert [node["verdict"] for node in nodes(run).values()] == ["suspect", "sound", "slow"]
    assert nodes(run)["node0"]["faults"] == 3
    assert nodes(run)["node2"]["against_peers"] == approx(0.05 / 0.2, rel=0.02)
    assert "node0 is suspect: 3 faults" in run.out


def test_a_burn_in_calls_a_node_slow_that_sits_out():
    before = named_hosts(on_ranks([2], "export PACED_GFLOPS=0.02"))
    arguments = "-n 400 --nb 32 --rates 0.05 --guard --repeat 2"
    run = launch(arguments, clock=VirtualClock(1), ranks=3, before=before)
    assert [test["ranks"][2]["sits_out"] for test in run.tests] == ["too slow"] * 2
    assert nodes(run)["node2"]["verdict"] == "slow" and "node2 is slow: " in run.out


def test_a_burn_in_does_not_judge_a_node_on_half_its_threads():
    arguments = "-n 40 --nb 4 --threads 2 --on 'host=node1 --threads 1' --guard --repeat 2"
    run = launch(arguments, ranks=3, before=named_hosts())
    assert [bool(node["reasons"]) for node in nodes(run).values()] == [False, True, False]
    assert nodes(run)["node1"]["reasons"] == ["it has 1 thread, where 2 nodes have 2 threads"]


@pytest.mark.parametrize("later_gflops, verdict", [(0.025, "slow"), (0.045, "sound")])
def test_a_burn_in_sees_a_node_slow_down(later_gflops, verdict):
    env, clock = {"PACED_FIRST_GFLOPS": 0.05}, VirtualClock(later_gflops)
    with Job("-n 300 --nb 32 --guard --repeat 3", env, clock=clock) as job:
        job.wait_for("PASSED")
        Path("updated").touch()  # which ends the first rate
        run = job.finish()
    (node,) = nodes(run).values()
    assert (run.status, node["verdict"]) == (0, verdict)
    assert node["against_start"] == approx(later_gflops / 0.05, rel=0.02)


@pytest.mark.quick
def test_a_burn_in_sees_a_changed_fingerprint():
    arguments = "-n 100 --nb 16 --guard --reproducible --repeat 3"
    run = launch(arguments)
    assert (run.status, run.record["burn_in"]["changed_answers"]) == (0, 0)
    blas = f"--blas '{BUILD}/tests/runs/libfaulty-blas.so'"
    run = launch(f"{arguments} {blas}", {"FAULTY_DEPTH": 16, "FAULTY_ERROR": 1e-15})
    assert (run.status, run.record["burn_in"]["changed_answers"]) == (2, 2)
    assert "The fingerprint changed in 2 tests" in run.out
