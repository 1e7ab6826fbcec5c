"""Records of machines and outcomes that cannot be had here. Every figure is made up."""

import json
import random
from pathlib import Path

from launching import launch

BLAS = {"library": "libopenblas.so.0", "configuration": "OpenBLAS 0.3.21", "kernel": "Zen"}
CUDA = {"driver": "13.0", "runtime": "13.0", "cublas": "13.1.0", "cusolver": "12.0.4"}
LOSSES = [
    ("dgemm", "DGEMM itself", 0.12),
    ("panel", "exposed panel", 0.07),
    ("messages", "Messages", 0.03),
    ("overlap", "Work of the spare cores", -0.02),
    ("tail", "The last steps", 0.04),
]
ADVICE = "Panels keep the GPUs waiting; try --panel gpu."
ENERGY = {
    "joules": 50000.0,
    "watts": 500.0,
    "gflops_per_watt": 0.2,
    "covers": "2 GPUs and 1 CPU package",
    "unreadable": None,
    "gpus": {
        "mean_mhz": 1755,
        "least_mhz": 1410,
        "most_celsius": 81,
        "throttle_reasons": ["power cap"],
    },
}
# What means something to HTML, to gnuplot or to printf.
AWKWARD = "<i>'\"`touch ran`@a\n_{b}^%s\\U+41&lt;|0é"


def profile(rank, gpu):
    card = {
        "model": "Invented GPU",
        "uuid": f"GPU-{rank}",
        "pci_address": f"0000:{rank % 4}A:00.0",
        "memory_bytes": 80 << 30,
        "ranks_sharing": 1,
        "cuda": CUDA,
    }
    host = f"node{rank // 4:03}"
    return {
        "host": host,
        "cpu": "Invented CPU",
        "cores": 16,
        "blas": BLAS,
        "gpu": card if gpu else None,
    }


def part(rank, gflops, share, gpu):
    return {
        "host": profile(rank, gpu)["host"],
        "position": [0, rank],
        "sits_out": None,
        "threads": 16,
        "matrix_share": share,
        "cpu_gflops": gflops / 50 if gpu else gflops,
        "gpu_gflops": gflops * 49 / 50 if gpu else None,
        "seconds": {"waiting": 5.0},
    }


def run(n=10000, gflops=100.0, nb=256, settings=None, **changes):
    """One test of a record."""
    rpeak = gflops / 0.75
    return {
        "n": n,
        "nb": nb,
        "p": 1,
        "q": 1,
        "variant": "WR11C2R4",
        "precision": "fp64",
        "settings": {"split": "auto", "panel": "auto", "host_cores": "auto", **(settings or {})},
        "status": "passed",
        "start": "2026-01-02T03:04:05Z",
        "seconds": 100.0,
        "gflops": gflops,
        "residual": 0.004,
        "gpu_share": 0.9,
        "rpeak": {"gflops": rpeak, "source": "derived", "derivation": ["cores x clock x 16"]},
        "losses": {
            "from": "rpeak",
            "from_gflops": rpeak,
            "score_share": 0.75,
            "unaccounted_share": 0.01,
            "advice": {"loss": "panel", "text": ADVICE},
            "parts": [dict(name=name, label=label, share=share) for name, label, share in LOSSES],
        },
        "steps": [
            {
                "step": 2 * i,
                "seconds": i + 1.0,
                "gflops": 1.1 * gflops * (1 - (i / 20) ** 6),
                "gpu_share": 0.88 + i / 200,
            }
            for i in range(20)
        ],
        **changes,
    }


def record(*tests, rates=(100.0,), gpus=1, **changes):
    """`rates` are the ranks', of which the first `gpus` have a GPU."""
    total = sum(rates)
    ranks = [part(rank, rate, rate / total, rank < gpus) for rank, rate in enumerate(rates)]
    return {
        "format": 1,
        "software": {"hetlin": "0.1.0", "compiler": "12.2.0", "mpi": "MPICH Version: 4.0.2"},
        "machine": {"ranks": [profile(rank, rank < gpus) for rank in range(len(rates))]},
        "threshold": 16.0,
        "simulated": False,
        "tests": [{"ranks": ranks, **test} for test in tests or [run()]],
        **changes,
    }


def resumed(test):
    """The test, with nine tenths of its time spent in an earlier job."""
    history = {"parts": 2, "earlier_seconds": 0.9 * test["seconds"]}
    return test | {"resumed_from_step": 7, "checkpoint": history}


def earlier(whole, index):
    """The record, with one of its tests finished by an earlier job."""
    test = whole["tests"][index]
    test |= {"from_earlier_job": True, "earlier_ranks": test.pop("ranks")}
    return whole


def with_idle_rank(whole, rank):
    """The record, with a rank that is too slow for any of its tests."""
    for test in whole["tests"]:
        test["ranks"][rank] |= {"sits_out": "too slow", "cpu_gflops": None, "gpu_gflops": None}
    return whole


def cluster(ranks, slow):
    """Four fifths of the ranks have a GPU. `slow` maps ranks to their share of the usual rate."""
    gpus, noise = ranks * 4 // 5, random.Random(1)
    usual = [50000 if rank < gpus else 900 for rank in range(ranks)]
    rates = [rate * slow.get(rank, noise.uniform(0.97, 1.03)) for rank, rate in enumerate(usual)]
    test = run(3000000, 0.8 * sum(rates), 1024, p=5, q=ranks // 5, energy=ENERGY)
    return record(test, rates=rates, gpus=gpus)


def with_text(value, text):
    """The record with `text` in place of all that is free text."""
    fixed = ("status", "precision")
    if isinstance(value, dict):
        return {key: item if key in fixed else with_text(item, text) for key, item in value.items()}
    if isinstance(value, list):
        return [with_text(item, text) for item in value]
    return text if isinstance(value, str) else value


def report(*records, options="", **how):
    """Saves the records as a.json, b.json and so on, and runs hetlin report on them."""
    names = [f"{chr(ord('a') + index)}.json" for index in range(len(records))]
    for name, content in zip(names, records, strict=True):
        Path(name).write_text(json.dumps(content))
    return launch(f"report {' '.join(names)} {options}", record=False, **how)


def compare(first, second, **how):
    Path("a.json").write_text(json.dumps(first))
    Path("b.json").write_text(json.dumps(second))
    return launch("compare a.json b.json", record=False, **how)
