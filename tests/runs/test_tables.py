"""The CSV and the lists of hosts that hetlin report writes."""

import csv
import json
from pathlib import Path

import pytest
from invented import AWKWARD, record, report, run
from invented_surveys import FAULTS, GFLOPS, fleet, hung, node, not_judged, slow, survey
from launching import ROOT, launch
from pytest import approx

LISTS = "--good-hosts good --bad-hosts bad"
# LibreOffice, Gnumeric or Excel would take these for formulas, numbers, dates, errors or flags.
VALUES = [
    *["=1+1", "+1", "-node", "@SUM(1)", "\t=1", "\r=1", " =1", "＝1", "#N/A", "$5", "(5)", "'a"],
    *["001", "1e5", "1E+5", ".5", "10.0.0.1", "1-2", "1/2", "12:30", "5pm", "50%", "2026-01-02"],
    *["MAR1", "SEPT2", "dec-1", "1-March", "Mon 1 Jan", "TRUE", "false", "nan", "inf"],
]
NAMES = [
    *["node001", "n1", "e5", "a1", "r1-n2", "march-node1", "marvin", "mayer1", "truth", "3node"],
    *["node1.example.org", "/data/a", "_node", "a=b", "a,b", 'a"b', "a\nb", "a;=1", "nœud"],
]


def rows_of(*records):
    result = report(*records, options="--csv t.csv")
    assert (result.status, result.out, result.err) == (0, "", "")
    with open("t.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, strict=True))
    assert all(None not in row and None not in row.values() for row in rows)
    return rows


def lists_of(*records):
    assert report(*records, options=LISTS).status == 0
    return Path("good").read_text(), Path("bad").read_text()


@pytest.mark.quick
def test_a_survey_has_a_row_for_each_node():
    nodes = fleet(4, {1: slow, 2: hung})
    nodes[1]["reasons"].append("another")
    rows = rows_of(survey(nodes))
    assert [(row["host"], row["verdict"]) for row in rows] == [
        (each["host"], each["verdict"]) for each in nodes
    ]
    assert float(rows[0]["gflops"]) == approx(nodes[0]["gflops"], rel=1e-14)
    assert float(rows[1]["gflops"]) == approx(0.7 * GFLOPS)
    assert rows[1]["reasons"] == "it ran at 70% of the median of its peers | another"
    assert rows[1]["causes"] == nodes[1]["causes"][0]
    assert rows[1]["slowest_part"] == "GPU 0000:2A:00.0"
    assert rows[1]["memory_bytes"] == str(512 << 30)
    assert (rows[1]["basis"], rows[1]["start"]) == ("measured", "2026-03-01T02:00:00Z")
    assert {rows[2][name] for name in ("gflops", "residual", "link_gbs", "threads", "cpu")} == {""}
    assert Path("t.csv").read_bytes().count(b"\r\n") == 5
    assert not Path("hetlin-report.html").exists()


def test_a_real_sweep_has_a_row_for_each_test():
    real = launch("-n 100,200 --nb 16,32").record
    rows = rows_of(real)
    assert len(rows) == 4
    for number, (row, test) in enumerate(zip(rows, real["tests"], strict=True), 1):
        assert (row["test"], row["status"], row["basis"]) == (str(number), "passed", "measured")
        assert row["fingerprint"].removeprefix("'") == test["fingerprint"]
        for name in ("n", "nb", "p", "q", "gflops", "seconds", "residual"):
            assert float(row[name]) == approx(test[name], rel=1e-14)


def test_figures_that_were_not_measured_are_marked():
    failed, modelled = record(run(status="failed")), record(run(status="modelled"))
    rows = rows_of(failed, modelled, record(simulated=True))
    assert [(row["record"], row["basis"], row["gflops"]) for row in rows] == [
        ("a.json", "measured", ""),
        ("b.json", "modelled", "100"),
        ("c.json", "simulated", ""),
    ]
    assert rows[2]["seconds"] == ""
    rows = rows_of(survey(fleet(1)), survey(fleet(1), simulated=True))
    assert [(row["record"], row["basis"]) for row in rows] == [
        ("a.json", "measured"),
        ("b.json", "simulated"),
    ]


def test_only_text_that_could_become_a_value_gets_an_apostrophe():
    rows = rows_of(survey([node(name) for name in VALUES + NAMES]))
    assert [row["host"] for row in rows] == [f"'{name}" for name in VALUES] + NAMES
    assert '\r\n"a;=1",' in Path("t.csv").read_bytes().decode()


def test_no_text_of_a_record_becomes_a_formula():
    def spoilt(value):
        if isinstance(value, dict):
            return {key: spoilt(item) for key, item in value.items()}
        if isinstance(value, list):
            return [spoilt(item) for item in value]
        return f"={AWKWARD}" if isinstance(value, str) else value

    for whole in (survey([slow("a") | {"slurm_name": "b"}]), record(run(reason="a"))):
        (row,) = rows_of(spoilt(whole))
        assert {cell for cell in row.values() if "=" in cell} == {f"'={AWKWARD}"}


def test_the_manual_has_every_column():
    manual = (ROOT / "docs/reference/tables.md").read_text()
    for whole in (survey(fleet(1)), record()):
        assert [name for name in rows_of(whole, whole)[0] if f"`{name}`" not in manual] == []


@pytest.mark.quick
def test_the_lists_have_the_sound_and_those_at_fault():
    nodes = fleet(9, dict(enumerate([*FAULTS, not_judged])))
    nodes[0]["slurm_name"], nodes[6]["verdict"] = "n0", "of a later release"
    assert lists_of(survey(nodes)) == ("node7\nnode8\n", "n0\nnode1\nnode2\nnode3\nnode4\n")
    assert lists_of(survey(fleet(1))) == ("node0\n", "")


def test_the_latest_survey_gives_the_lists():
    old, new = survey(fleet(2, {0: slow}), day=1), survey(fleet(2, {1: slow}), day=2)
    assert lists_of(old, new) == lists_of(new, record(), old) == ("node0\n", "node1\n")


def test_a_name_that_nodes_share_is_listed_once_by_the_worst():
    nodes = [node("a"), slow("a"), hung("a"), node("b"), node("b"), node("c"), not_judged("c")]
    assert lists_of(survey(nodes)) == ("b\n", "a\n")


def test_names_that_a_launcher_would_misread_are_left_out():
    odd = ["a b", "a\nb", "a#b", "a,b", "a[1]", "a:2", "a*2", "u@a", "-a", "", "a" * 256]
    result = report(survey([slow(name) for name in [*odd, "a-1_b.c", "10.0.0.1"]]), options=LISTS)
    assert (result.status, Path("bad").read_text()) == (0, "a-1_b.c\n10.0.0.1\n")
    warnings = result.err.splitlines()
    assert warnings[1] == (
        "hetlin: warning: --bad-hosts leaves out 'a?b', which a launcher would misread"
    )
    assert warnings[5:] == ["hetlin: warning: --bad-hosts leaves out 6 more such names"]


@pytest.mark.parametrize(
    ("kinds", "options", "message"),
    [
        ("run survey", "--csv kept --bad-hosts bad", "b.json is a survey and a.json is not"),
        ("run", "--csv kept --bad-hosts bad", "--bad-hosts needs the record of a survey"),
        ("survey", "--csv kept --bad-hosts no/bad", "--bad-hosts: cannot write no/bad: No such"),
        ("survey", "--csv kept --good-hosts .", "--good-hosts: cannot write .: it is a folder"),
        ("survey", "--csv /dev/full", "--csv: cannot write /dev/full: No space left"),
        ("survey", "--csv other.json", "--csv would overwrite the record other.json"),
        ("survey", "--csv kept --bad-hosts kept", "name the same file"),
    ],
)
def test_a_refusal_leaves_the_files_as_they_were(kinds, options, message):
    Path("kept").write_text("old")
    Path("other.json").write_text(json.dumps(record()))
    records = [record() if kind == "run" else survey(fleet(2)) for kind in kinds.split()]
    result = report(*records, options=options)
    assert result.status == 1
    assert message in result.err
    assert Path("kept").read_text() == "old"
    assert not Path("bad").exists()


def test_a_page_that_is_named_is_written_too():
    assert report(survey(fleet(2)), options="--csv t.csv -o page.html").status == 0
    assert "Pass: 2 nodes" in Path("page.html").read_text()
    assert Path("t.csv").exists()
