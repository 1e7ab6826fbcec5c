"""The lint of dependencies can fail."""

import subprocess
from pathlib import Path

import pytest
from launching import ROOT

TREE = {
    "src/cli/a.h": '#include "solver/b.h"\n',
    "src/cli/a.c": "int low(void); int high(void) { return low(); }\n",
    "src/solver/b.h": "",
    "src/solver/b.c": "int low(void) { return 0; }\n",
    "src/base/text.h": "",
}


@pytest.mark.parametrize(
    "change, finding",
    [
        ({}, ""),
        ({"src/solver/b.h": '#include "cli/a.h"\n'}, "b.h may not include src/cli/a.h"),
        ({"src/solver/b.h": '#include "../cli/a.h"\n'}, "b.h may not include src/cli/a.h"),
        ({"src/solver/b.c": "int high(void); int low(void) { return high(); }"}, "not use high"),
        ({"src/solver/b.h": '#include "base/text.h"\n'}, "b.h may not include src/base/text.h"),
        ({"src/report/c.h": '#include "solver/b.h"\n'}, "c.h may not include src/solver/b.h"),
        ({"src/solver/b.h": "#include <mpi.h>\n"}, "belongs in src/runtime/mpi"),
        ({"src/solver/b.h": "#include <jansson.h>\n"}, "belongs in src/record"),
        ({"src/new/c.h": ""}, "is in no group"),
    ],
)
def test_what_points_up_is_named(change, finding):
    for name, text in (TREE | change).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    objects = ["src/cli/a.o", "src/solver/b.o"]
    for name in objects:
        subprocess.run(["cc", "-c", Path(name).with_suffix(".c"), "-o", name], check=True)
    command = [ROOT / "scripts/check-layers", ".", *objects]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == bool(finding) and finding in done.stderr
