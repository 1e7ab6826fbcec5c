"""The JSON record."""

import json
import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest
from answers import solve
from launching import FOUR_CORES, launch, on_ranks, simulator
from pacing import VirtualClock
from pytest import approx

SAMPLES = Path(__file__).parent / "samples"


def typed_keys(value, path=""):
    """Every path into a record, with the type found there."""
    found = {(path, type(value).__name__)}
    if isinstance(value, dict):
        found = found.union(*(typed_keys(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        found = found.union(*(typed_keys(item, f"{path}[]") for item in value))
    return found


def check_keys(record, sample):
    keys = typed_keys(record)
    # What was unknown to the sample, such as energy, may be known here.
    keys |= {(path, "NoneType") for path, _ in keys}
    missing = typed_keys(json.loads((SAMPLES / sample).read_text())) - keys
    if not any(test.get("rpeak") for test in record["tests"]):  # it is unknown for some CPUs
        missing = {key for key in missing if ".rpeak" not in key[0]}
    assert missing == set()


def sample_run():
    arguments = (
        "-n 160,9000000 --nb 16 --split 0.5 --panel 4 --host-cores 1 --rpeak 100 --balance off"
    )
    hide = on_ranks([1], "export CUDA_VISIBLE_DEVICES=")
    return launch(arguments, simulator(gflops=0.002) | FOUR_CORES, ranks=2, before=hide)


@pytest.mark.gpu
@pytest.mark.quick
def test_every_key_of_format_1_is_still_there():
    record = sample_run().record
    assert record["format"] == 1
    check_keys(record, "format-1.json")


@pytest.mark.quick
def test_every_key_of_checkpoints_and_faults_is_still_there():
    shutil.copytree(SAMPLES / "checkpoint-1-fp64", "saves")
    options = "--guard=1 --repeat 2 --inject step=0,rank=0,site=u,bit=50"
    resumed = launch(f"-n 3,29 --nb 2 --checkpoint saves {options}")
    check_keys(resumed.record, "format-1-safeguards.json")
    check_keys(launch("faults -n 20 --trials 2 --precision fp64").record, "format-1-campaign.json")


@pytest.mark.quick
def test_every_key_of_hpl_mxp_is_still_there():
    check_keys(launch("-n 50 --nb 16 --precision bf16").record, "format-1-mixed.json")


def test_figures_agree_with_each_other():
    run = solve("-n 500 --nb 32 --threads 2", {"TZ": "XYZ-9"}, ranks=2)
    (test,) = run.tests
    assert test["gflops"] == approx((2 / 3 * 500**3 + 1.5 * 500**2) / test["seconds"] / 1e9)
    assert test["memory_bytes"] == sum(rank["host_bytes"] for rank in test["ranks"]) > 8 * 500**2
    start, end = (datetime.strptime(test[key], "%Y-%m-%dT%H:%M:%S%z") for key in ("start", "end"))
    assert start <= end
    assert end.timestamp() == approx(Path("record.json").stat().st_mtime, abs=3600)
    assert test["settings"].items() >= {"n": 500, "nb": 32, "grid": "1x2", "threads": 2}.items()
    assert [path.name for path in Path().iterdir()] == ["record.json"]


def test_repeat_a_number_of_times():
    tests = solve("-n 29,100 --nb 16 --threads 1 --repeat 200", count=400).tests
    assert [test["n"] for test in tests] == [29, 100] * 200
    assert tests[0]["fingerprint"] != tests[1]["fingerprint"]
    for first, *middle, last in (tests[0::2], tests[1::2]):
        assert {test["fingerprint"] for test in middle} == {first["fingerprint"]}
        assert "ranks" in first and "ranks" in last
        for test in middle:
            unusual = abs(test["gflops"] - first["gflops"]) > 0.1 * first["gflops"]
            assert ("ranks" in test) == unusual


def test_usual_repeats_drop_their_ranks():
    """The rate of N = 0 never varies."""
    tests = solve("-n 0 --repeat 5").tests
    assert ["ranks" in test for test in tests] == [True, False, False, False, True]


def test_repeat_for_a_time():
    """A pass takes 0.83 s, and one that has begun is finished."""
    tests = solve("-n 29,500 --repeat 2s", clock=VirtualClock(0.1)).tests
    assert [test["n"] for test in tests] == [29, 500] * 3
    assert tests[0]["settings"]["repeat"] == "2s"


def test_on_the_real_clock_ranks_repeat_whole_passes_for_a_time():
    began = time.monotonic()
    tests = solve("-n 29,500 --repeat 0.5s", ranks=2).tests
    assert time.monotonic() - began > 0.5
    assert [test["n"] for test in tests] == [29, 500] * (len(tests) // 2)


def test_a_sweep_that_cannot_start_is_not_repeated():
    run = launch("-n 9000000 --repeat 1h")
    assert (run.status, len(run.tests)) == (1, 1)
