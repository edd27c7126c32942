"""Plays one loader through an outage and a fix, row by row, and asks `verify` whether the fix worked.

Nothing here uses the analyzer to decide which rows arrive. Times are minutes before the first report.
"""

import random
from collections import Counter
from datetime import datetime

from pipeline_guardian import analyze, verify
from tests.support.builders import DAY, HOUR, NO_QUOTA, ago, bundle, copy, pipe, run, status, stream, task

_INSERT = "INSERT INTO out SELECT id FROM "
_KINDS = ("stream", "mark", "clock", "yesterday", "paused pipe", "stopped pipe")
_KEEPS = 14 * DAY


class Outage:
    def __init__(self, seed):
        chance = self.chance = random.Random(seed)
        self.kind, self.suspends = chance.choice(_KINDS), chance.random() < 0.4
        self.every = DAY if self.kind == "yesterday" else chance.choice([HOUR, 4 * HOUR])
        self.look_back = self.every * chance.choice([1, 1, 2, 6, 30])
        long = 15 * DAY // self.every
        self.stopped = self.every * chance.choice([1, 2, 3, 5, 8, long - 2 * DAY // self.every, long + 1]) + 3
        self.fixed = -self.every * chance.choice([0, 1, 3]) - 10
        self.ticks = range(self.stopped - 3 + 4 * self.every + 5, self.fixed - 2 * self.every, -self.every)
        self.good = [at for at in self.ticks if not self.fixed < at < self.stopped]
        self.last_good = min(at for at in self.good if at >= self.stopped)
        self.rows = range(self.good[0], self.good[-1] + (DAY if self.kind == "yesterday" else 0), -10)

    def _arrives(self, row):
        if self.kind == "clock":
            return any(at <= row < at + self.look_back for at in self.good)
        if self.kind == "yesterday":  # NOW is noon
            return any((12 * HOUR - row) // DAY == (12 * HOUR - at) // DAY - 1 for at in self.good)
        in_the_outage = self.fixed < row < self.last_good
        if self.kind == "stream":
            return not in_the_outage or self.last_good - self.fixed <= _KEEPS
        if self.kind == "paused pipe":
            return not in_the_outage or row - self.fixed <= _KEEPS
        return not in_the_outage or self.kind == "mark"

    def missing(self, backfill=None):
        lost = (row for row in self.rows if not self._arrives(row))
        return [row for row in lost if not (backfill and backfill[0] >= row >= backfill[1])]

    def evidence(self, now):
        """With a week of history, as a collection has."""
        is_down, seen = now > self.fixed, [at for at in self.ticks if now < at < now + 7 * DAY]
        if "pipe" in self.kind:
            state = "RUNNING" if not is_down else "PAUSED" if "paused" in self.kind else "STOPPED_STAGE_DROPPED"
            waiting = {"pending": 5, "oldest": min(self.last_good - 10, now + _KEEPS)} if state == "PAUSED" else {}
            last = min(at for at in self.good if at > now)
            loads = [copy("P", at, target="OUT") for at in seen if at in self.good]
            return bundle(pipe("P", "OUT"), status("P", state, ingested=last, **waiting), loads, at=now)
        is_suspended = self.suspends and is_down
        state = (
            {"last_suspended_on": ago(self.stopped), "last_suspended_reason": "USER_SUSPENDED"} if self.suspends else {}
        )
        listing = task(
            "T",
            self._body(),
            schedule=f"{self.every} MINUTE",
            state="suspended" if is_suspended else "started",
            **state,
        )
        runs = [
            run("T", at, None if at in self.good else NO_QUOTA) for at in seen if at in self.good or not self.suspends
        ]
        return bundle(listing, runs, self._stream(now) if self.kind == "stream" else [], at=now)

    def _body(self):
        return (
            _INSERT
            + {
                "stream": "st",
                "mark": "src WHERE at > (SELECT MAX(at) FROM out)",
                "clock": f"src WHERE at > DATEADD(minute, -{self.look_back}, CURRENT_TIMESTAMP())",
                "yesterday": "src WHERE at::DATE = CURRENT_DATE - 1",
            }[self.kind]
        )

    def _stream(self, now):
        read = min(at for at in self.good if at > now)
        is_recreated = now < self.fixed and self.last_good - self.fixed > _KEEPS
        created = ago(self.fixed if is_recreated else 400 * DAY)
        return stream("ST", left=_KEEPS - read, stale=str(read - now > _KEEPS).lower(), created_on=created)

    def backfills(self, window):
        """None, one that starts late, one that ends early, and the one that the report asks for."""
        start = 400 * DAY if window is None or window["start"] is None else _minutes(window["start"])
        middle, end = (self.last_good + self.fixed) // 2, self.good[-1]
        return [None, (middle, end), (start, middle), (start, end)]


def _minutes(moment):
    return round((datetime.fromisoformat(ago(0)) - datetime.fromisoformat(moment)).total_seconds() / 60)


def measure(seeds):
    totals = Counter()
    for outage in map(Outage, seeds):
        report = analyze(outage.evidence(0))
        window = next((missed for incident in report["incidents"] for missed in incident["missed_windows"]), None)
        lost = outage.missing()
        totals["window starts too late"] += bool(
            lost and window and window["start"] and _minutes(window["start"]) < lost[0]
        )
        after = outage.evidence(outage.good[-1] - 3)
        for backfill in outage.backfills(window):
            span = {"start": ago(backfill[0]), "end": ago(backfill[1])} if backfill else None
            recorded = [{"object": "OUT", "reason": "Loaded by hand.", **span}] if span else []
            passed = verify(report, after, settings={"backfills": recorded})["result"] == "mended"
            state = "rows missing" if outage.missing(backfill) else "none missing"
            totals.update({state: 1, f"passed with {state}": passed})
    return totals


def table():
    seeds = range(1000, 3000)
    totals = measure(seeds)
    late = totals["window starts too late"]
    yield f"{len(seeds):,} outages, each checked after four backfills. {late} windows start too late."
    yield from ("", "| afterwards | checks | `verify` exits 0 |", "|---|---|---|")
    for state in ("rows missing", "none missing"):
        yield f"| {state} | {totals[state]:,} | {totals[f'passed with {state}']:,} |"
