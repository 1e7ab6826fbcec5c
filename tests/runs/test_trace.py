"""--trace."""

import json
from pathlib import Path

import pytest
from answers import solve
from launching import simulator
from pytest import approx


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.threads
@pytest.mark.quick
def test_the_trace_has_the_threads_streams_and_messages_of_every_rank(device):
    env = simulator() if device == "gpu" else None
    solve("-n 500 --nb 50 --grid 2x2 --split 0.5 --trace trace.json", env, ranks=4)
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    slices = [event for event in events if event["ph"] == "X"]
    assert all(event["dur"] >= 0 and event["ts"] >= 0 for event in slices)
    for rank in range(4):
        assert names[rank, 0].startswith(f"rank {rank} on ")
        tracks = {names[rank, event["tid"]] for event in slices if event["pid"] == rank}
        assert {"CPU thread 0", "messages: send", "messages: receive"} <= tracks
        assert any(track.startswith("GPU stream") for track in tracks) == (device == "gpu")
    flops = sum(event["args"]["flops"] for event in slices if event.get("cat") == "multiply")
    assert flops == approx(sum(2 * 50 * rest * (rest + 1) for rest in range(0, 500, 50)))
