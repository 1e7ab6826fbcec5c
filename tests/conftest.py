"""Runs each test in a folder of its own, and skips the GPU's where there is no simulator."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("HETLIN_BUILD", ROOT / "build")).resolve()
os.environ["HETLIN_BUILD"] = str(BUILD)

pytest.register_assert_rewrite("launching", "answers", "browsing", "report_rules")


@pytest.fixture(autouse=True)
def own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if not os.environ.get("HETLIN_THOROUGH"):
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and not (BUILD / "libhetlin-cudasim.so").exists():
        pytest.skip("the CUDA simulator is not built; it needs the toolkit's headers")
