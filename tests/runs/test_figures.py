"""From hetlin selftest --json to hetlin model --machine."""

import json
from pathlib import Path

import pytest
from launching import ROOT, launch, simulator

CPU_FIGURES = {"cpu_gflops", "cpu_panel_gflops", "cpu_memory_gbs", "cpu_latency_us"}


def model_with(figures, options=""):
    record = json.loads((ROOT / "tests/runs/samples/format-1.json").read_text())
    Path("machine.json").write_text(json.dumps(record | {"figures": figures}))
    return launch(f"model -n 20000 --machine machine.json {options}")


@pytest.mark.gpu
def test_a_simulated_gpu_is_timed_in_every_way_and_gets_no_figure():
    run = launch("selftest --precision bf16", simulator())
    assert run.status == 0
    assert set(run.record["figures"]) == CPU_FIGURES
    assert all(figure > 0 for figure in run.record["figures"].values())
    checks = {(check.get("device"), check.get("operation")) for check in run.record["checks"]}
    assert {("gpu", "multiply"), ("cpu", "round")} <= checks
    assert all(check["passed"] for check in run.record["checks"])
    assert run.record["checks"][-1]["solve"] == "automatic"
    assert run.tests == []

    timings = run.record["timings"]
    assert {timing["seconds"] for timing in timings} == {None}
    loads = [(None, 0), ("fp64", 0), ("fp16", 0), ("fp16", 4)]
    for name in ("multiply", "fp16 multiply", "solve", "tall panel", "leaf", "copy", "upload"):
        assert [
            (timing["aligned"], timing["under"], timing["reserved_multiprocessors"])
            for timing in timings
            if timing["operation"] == name
        ] == [(aligned, *load) for aligned in (True, False) for load in loads]

    Path("record.json").rename("machine.json")
    modelled = launch("model -n 20000 --machine machine.json")
    assert set(modelled.record["measured_assumptions"]) == CPU_FIGURES
    assert "has no figure of a GPU" in modelled.err


@pytest.mark.gpu
def test_a_wrong_operation_is_recorded():
    env = simulator(corrupt="round_kernel", fail="old-chip")
    run = launch("selftest --precision fp16 --json -", env, record=False)
    assert run.status == 2
    *_, last = json.loads(run.out)["checks"]
    assert (last["operation"], last["passed"]) == ("round", False)


def test_a_record_that_cannot_be_written_is_refused_at_once():
    run = launch("selftest --json absent/record.json", record=False, ranks=2, statuses=True)
    assert (run.status, run.out) == (1, "")
    assert "cannot write the record" in run.messages[0]


@pytest.mark.quick
def test_the_model_takes_the_figures_that_a_record_has():
    figures = {"gpu_gflops": 9000, "link_gbs": 20, "of_a_later_release": 1}
    run = model_with(figures, "--assume link_gbs=30")
    assert run.status == 0
    (warning,) = run.err.splitlines()
    assert "of_a_later_release" in warning
    assumed = run.record["assumptions"]
    assert [assumed[name] for name in ("gpu_gflops", "link_gbs", "cpu_gflops")] == [9000, 30, 450]
    assert run.record["measured_assumptions"] == ["gpu_gflops"]
    assert [line.split()[1] for line in run.out.splitlines() if line[0] == "*"] == ["gpu_gflops"]
    same = launch("model -n 20000 --assume gpu_gflops=9000 --assume link_gbs=30")
    assert run.tests[0]["seconds"] == same.tests[0]["seconds"]


@pytest.mark.parametrize("figures", [{"gpu_gflops": 0}, {"gpu_gflops": "fast"}, [1]], ids=str)
def test_a_damaged_figure_is_refused(figures):
    run = model_with(figures)
    assert run.status == 1
    assert "machine.json" in run.messages[0] and "figure" in run.messages[0]
