"""Reading records back, through hetlin report."""

import json
from pathlib import Path

import pytest
from invented import record, report, run
from launching import ROOT, launch

CLEAN = json.dumps(record(), indent=1)


def read(content):
    Path("in.json").write_bytes(content)
    return launch("report in.json --top500", record=False)


def edited(**changes):
    return json.dumps(record() | changes).encode()


UNUSABLE = {
    "is empty": [b"", b"\xef\xbb\xbf \r\n"],
    "is not a hetlin record": [b"HPLinpack 2.3\n", b"[1]", b'{"format": 1}'],
    "is damaged: format is not a whole number": [edited(format=1.0)],
    "has format 2, and this hetlin reads format 1": [edited(format=2)],
    "is damaged at line 4: it ends too early": ["\n".join(CLEAN.splitlines()[:4]).encode()],
    "is damaged at line 4: it is not in UTF-8": [CLEAN.encode().replace(b"0.1.0", b"\xff")],
    "is damaged at line 2: duplicate": [b'{"format": 1,\n"format": 1}'],
    "is damaged: tests is not a list": [edited(tests={})],
    "is damaged: tests[0].n is missing": [edited(tests=[{}])],
    "is damaged: tests[1].gflops is not a number": [edited(tests=[run(), run() | {"gflops": "1"}])],
    "is damaged: tests[0].p is negative or too large": [edited(tests=[run(p=-1)])],
    "is damaged: tests[0].n is negative or too large": [edited(tests=[run(n=1 << 31)])],
    "is damaged: tests[0].steps[0] is not an object": [edited(tests=[run(steps=[None])])],
    "is damaged: assumptions.link is not a number": [edited(assumptions={"link": []})],
    "is damaged: burn_in.nodes[0].verdict is missing": [edited(burn_in={"nodes": [{"host": "a"}]})],
    "is damaged: machine.ranks is empty": [edited(machine={"ranks": []})],
    "is damaged: tests[0] has more ranks": [edited(tests=[run(ranks=[{"host": "a"}] * 2)])],
    "is damaged: tuning.best is not": [edited(tuning={"best": index}) for index in (1, -1)],
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_one_message_names_the_file_and_the_cause(cause):
    for content in UNUSABLE[cause]:
        result = read(content)
        assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
        assert result.err.startswith(f"hetlin: in.json {cause}")


def test_every_rank_ends_alike_where_there_is_no_record():
    result = launch("report absent", record=False, ranks=2, statuses=True)
    (message,) = result.messages
    assert result.status == 1 and "absent: No such file" in message


def test_other_spellings_of_a_record_give_the_same_result():
    clean = read(CLEAN.encode())
    assert clean.status == 0
    windows = b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode()
    whole_numbers = CLEAN.replace(".0,", ",").encode()
    for content in (windows, whole_numbers, b" " * 5000 + CLEAN.encode(), edited(later_key=[{}])):
        assert read(content) == clean


def test_a_record_from_a_pipe():
    expected = report(record(), options="--top500").out.replace("a.json", "pipe")
    feed = "mkfifo pipe; (cat a.json > pipe &)"
    assert launch("report pipe --top500", record=False, before=feed).out == expected


@pytest.mark.quick
def test_the_first_records_of_format_1_are_still_read():
    result = launch(f"report {ROOT}/tests/runs/samples/format-1.json -o -", record=False)
    assert result.status == 0 and "Simulated GPU" in result.out
    result = launch(f"report {ROOT}/tests/runs/samples/format-1-mixed.json -o -", record=False)
    assert result.status == 0 and "HPL-MxP in bf16" in result.out
    for sample, words in [("safeguards", "Faults were detected"), ("campaign", "Injected faults")]:
        path = ROOT / f"tests/runs/samples/format-1-{sample}.json"
        result = launch(f"report {path} -o -", record=False)
        assert result.status == 0 and words in result.out
