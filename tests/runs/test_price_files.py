"""Price histories, as people save them."""

import json
from datetime import timedelta, timezone

import pytest
from pytest import approx
from test_cost import (
    HOUR,
    PRICES,
    aws,
    aws_entries,
    check_refused,
    csv,
    measured,
    replay,
)


def aws_csv(
    entries, keys="SpotPrice,AvailabilityZone,InstanceType,ProductDescription,Timestamp", mark=","
):
    keys = keys.split(",")
    rows = [keys, *([entry.get(key, "") for key in keys] for entry in entries)]
    return "".join(mark.join(row) + "\n" for row in rows)


SAVED_FORMS = {
    "Windows": "\ufeff" + ("Time,Price\n" + csv()).replace("\n", "\r\n"),
    "CR": csv().replace("\n", "\r"),
    "titles and blanks": "Spot prices\n\nTime,Price\n"
    + csv().replace("\n", "\n\n,\n").strip(",\n"),
    "quoted": csv('"{time:%F %T}", "${price}",\n'),
    "newest first, repeated": csv(prices=PRICES[::-1] * 2),
    "offset": csv("{time:%FT%T.000%z},{price}\n", zone=timezone(-timedelta(hours=3.5))),
    "German": "Zeit;Preis (€)\n" + csv("{time:%d.%m.%Y %H:%M};{comma}\n"),
    "tabs, price first": csv("{price}\t{time:%Y/%m/%d %T} UTC\n"),
    "AWS": "\ufeff" + aws(aws_entries(), NextToken="").replace("\n", "\r\n"),
    "AWS's list": json.dumps(aws_entries()).replace("+00:00", ".000Z"),
    "AWS's columns": aws_csv(aws_entries()),
    "AWS's columns, two pages": "Prices\n"
    + aws_csv(aws_entries())
    + ",,,,\n"
    + aws_csv(aws_entries()),
    "AWS's columns, others": aws_csv(aws_entries(), ",Timestamp,InstanceType,SpotPrice", "\t"),
    "AWS's columns, German": aws_csv(
        aws_entries(), "Timestamp,AvailabilityZone,SpotPrice", ";"
    ).replace(".", ","),
    "AWS's columns, spaced": aws_csv(aws_entries()).replace("SpotPrice", '"spot price"'),
}


def test_saved_forms_give_the_same_result():
    def figures(text):
        history = replay(text).record["history"]
        return history["prices"], history["from"], history["until"], history["best"] | {"zone": 0}

    clean = figures(csv())
    assert clean[:3] == (len(PRICES), "2026-01-13T00:00:00Z", "2026-01-13T20:00:00Z")
    assert {name: figures(text) for name, text in SAVED_FORMS.items()} == dict.fromkeys(
        SAVED_FORMS, clean
    )


@pytest.mark.quick
def test_columns_with_a_header_are_read_as_the_json_is():
    entries = aws_entries() + aws_entries([(0, 0.5), (20, 9.0)], zone="us-east-1b")
    history = replay(aws_csv(entries)).record["history"]
    assert (len(history["zones"]), history["instance_type"]) == (2, "p5.48xlarge")
    assert history == replay(aws(entries)).record["history"]


def test_fractions_of_a_second_count():
    history = "2026-01-13T00:00:00.25Z,1\n2026-01-13T00:00:00.75Z,3601\n"
    best = replay(history, record=measured(work=1, hosts=1)).record["history"]["best"]
    assert best["dollars"] == approx((0.5 * 1 + 0.5 * 3601) / HOUR)


BAD_FORMS = {
    "UTF-16": (csv().encode("utf-16"), ":1: a zero byte, so the file is in UTF-16"),
    "UTF-16 unmarked": (csv().encode("utf-16-be"), ":1: a zero byte, so the file is in UTF-16"),
    "zero byte": (csv() + "\0", ":8: a zero byte"),
    "header alone": ("time,price\n", "holds no prices"),
    "day or month": ("t,p\n01/02/2026 10:00,1\n", ":2: the date '01/02/2026 10:00' is ambiguous"),
    "no such day": (csv() + "2026-02-30,1", ":8: '2026-02-30' is not a date"),
    "unknown zone": (csv() + "2026-02-03 10:00 CST,1", ":8: '2026-02-03 10:00 CST' is not a date"),
    "bad first row": ("yesterday,1\n" + csv(), ":1: 'yesterday' is not a date"),
    "nan": (csv() + "2026-02-03,nan", ":8: 'nan' is not a price"),
    "negative": (csv() + "\r\n2026-02-03,-1", ":9: '-1' is not a price"),
    "thousands": ('2026-02-03,"1,234"', ":1: the price '1,234' is ambiguous"),
    "two marks": ("2026-02-03;0,5\n2026-02-04;1.234", ":2: the price '1.234' is ambiguous"),
    "bare comma": ("2026-02-03,1,5", ":1: expected a time and a price, but found 3"),
    "third column": ("2026-02-03,1.5,us-east-1a", ":1:", "remove the other columns"),
    "one instant": (csv() + "2026-01-13T01:00+01:00,2", ":8: two prices at one instant", "line 1"),
    "AWS price": (aws(aws_entries()).replace("4.500000", "n/a"), ":21: 'n/a' is not a price"),
    "AWS time": (aws(aws_entries()).replace("T13", "T25"), ":15: '2026-01-13T25"),
    "AWS cut short": (aws(aws_entries())[:100], ":5: the JSON is damaged"),
    "types": (aws(aws_entries() + aws_entries(kind="g5")), ":12:", "'p5.48xlarge', 'g5'"),
    "products": (aws(aws_entries() + aws_entries(product="SUSE")), "'Linux/UNIX', 'SUSE'"),
    "columns, types": (
        aws_csv(aws_entries() + aws_entries(kind="g5")),
        ":9:",
        "'p5.48xlarge', 'g5'",
    ),
    "columns, bare comma": (aws_csv(aws_entries()).replace("4.5", "4,5"), ":6: found 6 fields"),
    "columns, a failed cell": (aws_csv(aws_entries()).replace("4.5", "#VALUE!"), ":6:", "#VALUE!"),
    "columns, no zone": (aws_csv(aws_entries(zone="")), ":2: this row has no AvailabilityZone"),
    "columns, zone by another name": (
        aws_csv(aws_entries()).replace("AvailabilityZone", "AZ"),
        ":2:",
        "name them in a header",
    ),
    "text before JSON": ("$ aws ec2\n" + aws(aws_entries()), ":2: JSON starts here"),
    "AWS text": ("SPOTPRICEHISTORY\tz\tg5\tSUSE\t1.5\t2026-02-03", ":1:", "--output json"),
    "other JSON": ("{}", "has no list SpotPriceHistory"),
    "zones": (aws([aws_entries(zone=str(k))[0] for k in range(65)]), "up to 64 zones"),
}


@pytest.mark.parametrize("name", BAD_FORMS)
def test_a_bad_history_is_refused_with_its_line(name):
    text, *words = BAD_FORMS[name]
    check_refused(replay(text), "spot prices", *words)
