"""Files as people save them, and where they keep them, under a locale with decimal commas."""

import json
import shutil
import subprocess
from pathlib import Path

import invented
import pytest
from launching import ROOT, environment, launch, write_input

FOLDER = Path("Eigene Läufe")
PRICES = "Zeit;Preis (€)\r\n13.01.2026 00:00;1,25\r\n13.01.2026 02:00;0,5\r\n"


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    """The variables of a real de_DE locale. It is in Latin-1, which is quick to build."""
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE"], check=True)
    variables = {"LOCPATH": folder, "LC_ALL": "de_DE"}
    mark = subprocess.check_output(["locale", "decimal_point"], env=environment(variables))
    assert mark == b",\n"
    return variables


def test_a_run_in_german(german):
    FOLDER.mkdir()
    lines = {1: "Übung für Größen", 3: f'"{FOLDER}/Bericht 1" Name', 4: 8, 13: "16,5 Schwelle"}
    write_input(lines, extra="hetlin: --rpeak 12.5 # geschätzt\n")
    text = Path("HPL.dat").read_text().replace("\n", "\r\n")
    (FOLDER / "mein Test.dat").write_bytes(text.encode("utf-8-sig") + "Größe 大".encode("gb18030"))
    run = launch(f"'{FOLDER}/mein Test.dat'", german)
    assert (run.status, run.record["threshold"]) == (0, 16.5)
    assert run.tests[0]["settings"]["rpeak"] == 12.5
    assert f"{run.tests[0]['gflops']:.4e}" in (FOLDER / "Bericht 1").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "report 'Lauf 1.json' -o -",
        "compare 'Lauf 1.json' 'Lauf 1.json'",
        "cost 'Lauf 1.json' --price 2.5 --price-history 'Preise 1.csv' --deadline 1.5h",
    ],
)
def test_what_is_made_of_files_from_windows_is_the_same_in_german(german, command):
    record = json.dumps(invented.record(invented.run(fingerprint="01")), indent=1)
    Path("Lauf 1.json").write_text(record)
    Path("Preise 1.csv").write_text("2026-01-13T00:00,1.25\n2026-01-13T02:00,0.5\n")
    clean = launch(command, record=False)
    Path("Lauf 1.json").write_bytes(record.replace("\n", "\r\n").encode("utf-8-sig"))
    Path("Preise 1.csv").write_bytes(PRICES.encode("cp1252"))
    assert clean.status == 0 and launch(command, german, record=False) == clean


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_a_record_from_powershell(encoding):
    Path("run.json").write_bytes(json.dumps(invented.record()).encode(encoding))
    Path("page.html").write_text("old")
    run = launch("report run.json -o page.html", record=False)
    assert run.status == 1 and "run.json:1: a zero byte, so the file is in UTF-16" in run.err
    assert Path("page.html").read_text() == "old"


@pytest.mark.parametrize(
    "lines, options, cause",
    [
        ({25: "one"}, "", "HPL.dat:25"),
        ({3: "absent/HPL.out"}, "", "HPL.dat:3: cannot write the report"),
        ({}, "--trace absent/trace", "cannot write the trace"),
        ({}, "--checkpoint saves", "another problem"),
    ],
)
@pytest.mark.quick
def test_bad_input_loses_no_output(lines, options, cause):
    shutil.copytree(ROOT / "tests/runs/samples/checkpoint-1-fp64", "saves")
    write_input({4: 8} | lines)
    outputs = [Path(name) for name in ("HPL.out", "old.json", "old.trace")]
    for output in outputs:
        output.write_text("old")
    run = launch(f"--json old.json --trace old.trace {options}", record=False)
    assert run.status == 1 and cause in run.messages[0]
    assert [output.read_text() for output in outputs] == ["old"] * 3
