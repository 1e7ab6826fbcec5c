"""The programs with which bench-gpu measures NVIDIA's libraries, and sets hetlin beside them."""

import json
import re
import subprocess

import pytest
from launching import BUILD, environment


@pytest.mark.parametrize(
    ("words", "residue", "layout", "rates"),
    [
        ("dgemm 256 64 1", 16, ["odd multiple of 128 bytes", "TT"], [1, 2, 3, 6]),
        ("getrf 1024", 32, ["odd multiple of 256 bytes"], [1, 2]),
        ("getrf 1024", 0, ["packed"], [1, 2]),
    ],
)
def test_a_peer_is_measured_in_its_fastest_layout(words, residue, layout, rates):
    env = {"HETLIN_GPU_PLUGIN": BUILD / "tests/bench/libpaced-gpu.so", "CUDA_VISIBLE_DEVICES": None}
    env = environment(env | {"PACED_GPU_RESIDUE": residue})
    record = json.loads(subprocess.check_output([BUILD / "gpu-peers", *words.split()], env=env))
    assert list(record["layout"].values()) == layout
    assert record["gflops"] == pytest.approx(1000 * rates[-1])
    assert sorted({round(trial["gflops"] / 1000) for trial in record["trials"]}) == rates
    assert len(record["trials"]) == (16 if "dgemm" in words else 4)


def test_the_summary_judges_only_what_passed_at_the_goal_s_size(tmp_path):
    def tests(*results, **more):
        each = {"n": 92160, "nb": 1024} | more
        return {"tests": [{"status": status, "gflops": rate} | each for status, rate in results]}

    def summary(records, outcomes):
        for step, content in records.items():
            (tmp_path / f"{step}.json").write_text(json.dumps(content))
        (tmp_path / "outcomes.txt").write_text(outcomes.replace(",", " (1 s)\n"))
        return re.sub(" +", " ", subprocess.check_output([BUILD / "gpu-ratios", "."], text=True))

    best = {"settings": {"sizing": "best"}, "refinement": {"lu_gflops": 400e3}}
    made_up = {
        "dgemm": {"gflops": 50e3, "n": 9, "layout": {"padding": "packed", "orientation": "NT"}},
        "defaults": tests(("passed", 45e3), ("passed", 48e3)),
        "fp16": tests(("passed", 310e3), **best),
        "model-fp64": tests(("modelled", 48e3)) | {"simulated": True},
        "model-fp16": tests(("modelled", 388e3)) | {"simulated": True},
        "sweep-auto": tests(("passed", 70.0), ("passed", 72.0), ("failed", 200.0)),
        "sweep-split": tests(("passed", 80.0), ("passed", 60.0)),
        "gpus-all": tests(("passed", 108e3), ranks=[{}] * 3),
        "larger-than-gpu": tests(("passed", 90.0)) | {"simulated": True},
    }
    outcomes = "selftest-fp64 passed,defaults passed,fp16 passed,sanitizer timed out,"
    out = summary(made_up, outcomes)
    for line in [
        "self-test clean 1 of 3 steps passed: not known",
        "compute-sanitizer clean 0 of 2 steps passed: missed",
        "defaults, TF/s 45.000 goal 44.00: met",
        "sustained cublasDgemm 0.900 goal 0.92: missed",
        "fp16 with refinement, TF/s 310.000 goal 300.00: met",
        "model / defaults 1.067 goal 0.95 to 1.05: missed",
        "LU alone 0.970 goal 0.95 to 1.05: met",
        "first 45000.0 GF/s",
        "second 48000.0 GF/s",
        "stride packed, NT",
        "best of the sweeps 0.900 goal 0.98: missed",
        "cusolverDnXgetrf not measured",
        "each of all GPUs / defaults 0.800",
        "larger than the GPU / defaults not measured",
    ]:
        assert line in out

    other_sizes = {"defaults": tests(("passed", 45e3), n=9), "fp16": tests(("passed", 310e3))}
    out = summary(other_sizes, outcomes)
    assert "goal 44.00: not judged, since N is not 92160" in out
    assert "goal 300.00: not judged, since N is not best" in out
    assert "44.00: not judged, since the step did not pass" in summary(made_up, "defaults failed,")
    out = summary({}, "sanitizer skipped,sanitizer-borrow skipped,cpu-4 passed; oversubscribed,")
    assert "compute-sanitizer clean skipped" in out
    assert "4 CPU threads (oversubscribed) / 1" in out

    def on_cores(gflops, cores=16, n=40000):
        one = tests(("passed", 50.0), ranks=[{"cores": cores, "cpu_gflops": 52.0}])
        many = tests(("passed", gflops), n=n, ranks=[{"cores": cores}])
        return summary({"cores-1": one, "cores-16": many}, "cores-1 passed,cores-16 passed,")

    assert "16 cores / one core 0.910 goal 0.90: met" in on_cores(728.0)
    assert "one core's multiplies 0.875" in on_cores(728.0)
    assert "16 cores / one core 0.875 goal 0.90: missed" in on_cores(700.0)
    assert "not judged, since there are fewer than 16 cores" in on_cores(728.0, cores=8)
    assert "not judged, since N is not 40000" in on_cores(728.0, n=400)
