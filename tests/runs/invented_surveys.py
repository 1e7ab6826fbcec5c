"""Records of surveys that cannot be had here. Every figure is made up."""

import random
import statistics

from invented import BLAS, CUDA

GFLOPS, GBS = 180000.0, 24.0
HARDWARE = {
    "cpu": "Invented CPU",
    "ranks": 4,
    "cores": 64,
    "threads": 64,
    "memory_bytes": 512 << 30,
    "gpus": 4,
    "gpu": "Invented GPU",
    "driver": "13.0",
    "blas_kernel": "Zen",
}


def parts(*shares):
    return [
        {"name": f"GPU 0000:{i}A:00.0", "gflops": share * GFLOPS / 3.6, "against_peers": share}
        for i, share in enumerate(shares)
    ]


def node(host, share=1.0, verdict="sound", **changes):
    """`share` is its rate over the usual one."""
    return {
        "host": host,
        "verdict": verdict,
        "reasons": [],
        "causes": [],
        "n": 150000,
        "passes": 5,
        "gflops": share * GFLOPS,
        "noise": 0.01,
        "against_peers": share,
        "residual": 0.004,
        "link_gbs": GBS,
        "hardware": HARDWARE,
        "parts": parts(*[share] * 4),
        **changes,
    }


def slow(host, share=0.7):
    return node(
        host,
        share,
        "slow",
        reasons=[f"it ran at {share:.0%} of the median of its peers"],
        causes=["GPU 0000:2A:00.0 was throttled by its temperature, at 91 C"],
        parts=parts(1, 1, max(4 * share - 3, 0.1), 1),
    )


def hung(host):
    return {"host": host, "verdict": "hung", "reasons": ["rank 13 gave no sign of life for 60 s"]}


def wrong(host):
    return node(host, 1, "wrong", residual=3.1e7, reasons=["2 of 5 answers were wrong"])


def different(host):
    hardware = HARDWARE | {"gpus": 3}
    changes = {"hardware": hardware, "against_peers": None, "parts": parts(1, 1, 1)}
    return node(host, 0.75, "different", reasons=["it has 3 GPUs, and most have 4"], **changes)


def slow_link(host):
    return node(host, 1, "slow link", link_gbs=1.2, reasons=["its best link ran at 1.2 GB/s"])


def not_judged(host):
    return node(host, 1, "not judged", against_peers=None, reasons=["it has no peers"])


FAULTS = (slow, hung, wrong, different, slow_link)


def fleet(count, planted=None, seed=1, scale=1.0):
    """`planted` maps a node's place to a function of its host, such as `slow`."""
    noise, hosts = random.Random(seed), [f"node{i:0{len(str(count))}}" for i in range(count)]
    nodes = [node(host, noise.gauss(1, 0.008)) for host in hosts]
    for place, make in (planted or {}).items():
        nodes[place] = make(hosts[place])
    return [
        each | {"gflops": scale * each["gflops"]} if "gflops" in each else each for each in nodes
    ]


def links_of(nodes):
    """Five for every two nodes."""
    noise, count = random.Random(2), len(nodes)
    pairs = [(i, i + step) for step in (1, 3, 5, 7, 9) for i in range(0, count, 2) if step < count]
    links = []
    for pair in pairs:
        ends = [nodes[i % count] for i in pair]
        gbs = min(end.get("link_gbs") or 0 for end in ends) * (1 - abs(noise.gauss(0, 0.03)))
        hosts = [end["host"] for end in ends]
        latency = noise.uniform(1.5, 2.5) if gbs else None
        links.append({"hosts": hosts, "gbs": gbs, "latency_us": latency, "slow": gbs < GBS / 2})
    return links


def ranks_of(nodes):
    card = {"model": "Invented GPU", "memory_bytes": 80 << 30, "ranks_sharing": 1, "cuda": CUDA}
    rank = {"cpu": "Invented CPU", "cores": 16, "host_bytes": 128 << 30, "blas": BLAS}
    return [
        rank | {"host": each["host"], "gpu": card | {"uuid": f"GPU-{each['host']}-{i}"}}
        for each in nodes
        for i in range(4)
    ]


def survey(nodes, day=1, simulated=False, **changes):
    rates = [each["gflops"] for each in nodes if each.get("gflops")]
    return {
        "format": 1,
        "software": {"hetlin": "0.1.0", "compiler": "12.2.0", "mpi": "MPICH Version: 4.0.2"},
        "machine": {"ranks": ranks_of(nodes)},
        "threshold": 16.0,
        "simulated": simulated,
        "survey": {
            "start": f"2026-03-{day:02}T02:00:00Z",
            "end": f"2026-03-{day:02}T02:01:10Z",
            "finished": True,
            "n": 150000,
            "passes": 5,
            "precision": "fp64",
            "settings": {"nb": 1024, "precision": "fp64"},
            "tolerance": 0.05,
            "min_gflops": None,
            "baseline": None,
            "median_gflops": statistics.median(rates) if rates else None,
            "noise": 0.01,
            "median_link_gbs": GBS if len(nodes) > 1 else None,
            "notes": [],
            "nodes": nodes,
            "links": links_of(nodes),
            **changes,
        },
        "tests": [],
    }
