"""The rules that compare an object with its own past."""

import random
from datetime import timedelta

import pytest

from pipeline_guardian import analyze
from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    HOUR,
    NOW,
    ago,
    bundle,
    changed,
    copy,
    pipe,
    refresh,
    report_of,
    run,
    status,
    task,
)
from tests.support.rule_cases.baselines import hourly


def healthy(number, chance, end):
    """One object's rows, with a daily and a weekly rhythm in some time zone, noise, and blips."""
    name, zone, days = f"O{number}", chance.randint(-8, 9), chance.choice([2, 4, 7, 7, 15])
    night, weekend = chance.choice([0, 0.05, 0.5, 1]), chance.choice([0, 0.1, 1])
    weekend = weekend if night < 1 else chance.choice([weekend, 1])
    size, arrives, batch = (
        chance.choice([30, 5000]),
        chance.choice([1, 1, 0.9, 0.4]),
        chance.choice([None, None, None, 3]),
    )
    rows, loaded = [], None
    for at in range(end + days * DAY, end, -HOUR):
        local = NOW - timedelta(minutes=at) + timedelta(hours=zone)
        level = (local.hour == batch if batch else 1 if 8 <= local.hour < 18 else night) * (
            weekend if local.weekday() > 4 else 1
        )
        blip = chance.choices([1, 0, 0.05, 8], [97, 1, 1, 1])[0]
        amount = int(size * level * blip * chance.lognormvariate(0, 0.3)) * (chance.random() < arrives)
        if number % 4 == 0:
            error = BAD_NUMBER if chance.random() < 0.01 and at > end + 2 * HOUR else None
            rows.append(run(name, at - 30, error, **({} if amount or error else {"state": "SKIPPED"})))
            rows += [run(name, at - 32, attempt_number=2)] if error else []
        elif number % 4 == 1:
            rows.append(refresh(name, at - 30, statistics={"numInsertedRows": amount}))
        elif amount:
            rows.append(
                changed(at, amount, name)
                if number % 4 == 2
                else copy(name, loaded := at - 30, target=f"{name}_T", row_count=amount)
            )
    if number % 4 == 0:
        rows.append(task(name, f"INSERT INTO {name}_T SELECT * FROM {name}_S", gate=f"{name}_S"))
    return rows + ([status(name, received=loaded, forwarded=loaded), pipe(name, f"{name}_T")] if loaded else [])


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.slow
def test_fifty_healthy_objects_raise_nothing_high(seed):
    """A thousand in all, observed at every time of the week."""
    chance, end = random.Random(seed), seed * 8 * HOUR + HOUR * (seed % 3)
    report = analyze(bundle([healthy(number, chance, end) for number in range(50)], at=end))
    assert [
        (finding["code"], finding["evidence"])
        for finding in report["findings"]
        if finding["severity"] in ("high", "critical")
    ] == []


def test_the_evidence_gives_the_numbers_the_onset_and_what_changed_just_before():
    report = report_of(
        hourly(lambda hours: 900 if hours > 8 else 20),
        pipe("P", created_on=ago(8 * HOUR + 10), notification_channel=None),
    )
    assert report["findings"][0]["evidence"] == (
        f"its history: 160 rows since {ago(8 * HOUR)}, where the same hours used to bring 7,200."
    )
    assert [(change["object"], change["at"]) for change in report["incidents"][0]["changes"]] == [
        ("D.S.P", ago(8 * HOUR + 10))
    ]


def test_a_volume_cliff_names_the_path_that_went_quiet():
    hours = range(15 * DAY, 0, -HOUR)
    large = [copy("P", at - 5, f"eu/2026/{at}.csv", row_count=900) for at in hours if at > 10 * HOUR]
    small = [copy("P", at - 6, f"us/2026/{at}.csv", row_count=20) for at in hours]
    (cliff,) = (finding for finding in report_of(large, small)["findings"] if finding["code"] == "VOLUME_CLIFF")
    assert 'No file has come under "eu/" since then.' in cliff["evidence"]
