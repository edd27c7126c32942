"""Builds a seeded account of varied pipelines, plants faults, and plays it forward in time."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from .faults import KINDS, SHARED, Fault, plant_one
from .objects import DAY, HOUR, STEP, DynamicTable, Pipe, Stream, Table, Task

_LISTINGS = {Task: "tasks", Stream: "streams", Pipe: "pipes", DynamicTable: "dynamic_tables"}
_HISTORIES = ("task_history", "dynamic_table_refresh_history", "copy_history")
_ERRORS = [kind for kind in KINDS if kind[2] == "error" and kind[1] is not Pipe]


class World:
    def __init__(self, seed, objects, hours, faulty=0.3, *, truncated=False):
        self.chance = chance = random.Random(seed)
        self.end, self.truncated = hours * HOUR + 4, truncated
        self._start = datetime(2026, 3, 2, tzinfo=UTC) + timedelta(hours=chance.randrange(168))
        self._times, self._queries = {}, 0
        self.datasets = defaultdict(list)
        self.pipelines, self.faults = [], []
        while objects > 0:
            self.pipelines.append(self._pipeline(len(self.pipelines)))
            objects -= len(self.pipelines[-1])
        self._plant(chance.sample(self.pipelines, round(faulty * len(self.pipelines))))
        movers = [member for pipeline in self.pipelines for member in pipeline if hasattr(member, "step")]
        for now in range(0, self.end, STEP):
            for mover in movers:
                mover.step(self, now)

    def time(self, minutes, seconds=0):
        key = round(minutes * 60 + seconds)
        if key not in self._times:
            self._times[key] = (self._start + timedelta(seconds=key)).strftime("%Y-%m-%d %H:%M:%S.000 +0000")
        return self._times[key]

    def query_id(self):
        self._queries += 1
        return f"01bb0000-0000-1a2b-0000-{self._queries:012x}"

    def is_office_hour(self, now):
        moment = self._start + timedelta(minutes=now)
        return moment.weekday() < 5 and 8 <= moment.hour < 18

    def _pipeline(self, number):
        """Upstream first: pipes, a task graph behind a stream, dynamic tables, and a report."""
        chance, members = self.chance, []

        def add(kind, name, **fields):
            members.append(kind((f"DB{number % 5}", f"P{number}", f"{name}_{len(members)}"), **fields))
            return members[-1]

        def task(reads, **fields):
            made = add(Task, "LOAD", reads=reads, hidden=chance.random() < 0.1, warehouse=f"WH{number}", **fields)
            made.target = add(Table, "CORE")
            return made

        raw = Table((f"DB{number % 5}", f"P{number}", "RAW"))
        for _ in range(chance.choice([1, 1, 2])):
            rhythm = {"every": chance.choice([15, 30, 60]), "office_hours": chance.random() < 0.2}
            add(Pipe, "PIPE", target=raw, automatic=chance.random() < 0.85, stage=f"DB0.P{number}.FILES", **rhythm)
        members.append(raw)
        ends = [raw]
        if chance.random() < 0.8:
            every = chance.choice([None, 15, 30, 60])
            graph = [task([add(Stream, "CHANGES", source=raw)], every=every, gated=not every or chance.random() < 0.6)]
            for _ in range(chance.choice([0, 1, 2, 4])):
                parent = chance.choice(graph)
                graph.append(task([parent.target], parent=parent))
                parent.children.append(graph[-1])
            ends = [member.target for member in graph if not member.children]
        lag, depth = chance.choice([30, 60, 120]), chance.choice([0, 1, 2, 3] if raw not in ends else [1, 2, 3])
        for level in range(depth):
            last = level == depth - 1
            fields = {"inputs": ends, "lag": lag, "warehouse": f"WH{number}"}
            width = 1 if last else chance.choice([1, 2])
            ends = [
                add(DynamicTable, "MODEL", downstream=not last and chance.random() < 0.5, **fields)
                for _ in range(width)
            ]
        if chance.random() < 0.6:
            task(ends, every=HOUR, offset=chance.randrange(0, 60, STEP))
        if chance.random() < 0.1:
            task([raw], every=HOUR, suspension=(-50 * DAY, "USER_SUSPENDED"))
        return members

    def _onset(self):
        return self.end - self.chance.randrange(2 * HOUR, min(14 * HOUR, self.end // 2))

    def _plant(self, pipelines):
        live = [[member for member in members if not getattr(member, "suspension", None)] for members in pipelines]
        cause, message = self.chance.choice(SHARED)
        crowd = [
            next(member for member in members if hasattr(member, "warehouse")) for members in live[: len(live) // 8]
        ]
        for member in crowd:
            member.warehouse = "SHARED"
        self.faults += [Fault(cause, "error", message, self._onset()).plant(*crowd)] if crowd else []
        for members in live[len(crowd) :]:
            self.faults.append(plant_one(members, self._onset(), self.chance))
            below = members[members.index(self.faults[-1].origins[0]) + 1 :]
            others = [
                kind
                for kind in _ERRORS
                if kind[0] != self.faults[-1].cause and any(type(member) is kind[1] for member in below)
            ]
            if others and self.chance.random() < 0.25:  # a second, independent fault on the same path
                self.faults.append(plant_one(below, self._onset(), self.chance, others))

    def bundle(self):
        datasets = defaultdict(list, {name: self.datasets[name] for name in _HISTORIES})
        for member in (member for pipeline in self.pipelines for member in pipeline if type(member) in _LISTINGS):
            datasets[_LISTINGS[type(member)]].append(member.listing(self))
            if isinstance(member, Pipe):
                datasets["pipe_status"].append(member.status(self))
            elif isinstance(member, DynamicTable):
                datasets["dynamic_table_graph_history"].append(member.graph_row(self))
        coverage = {name: {"status": "collected", "source": "INFORMATION_SCHEMA"} for name in datasets}
        for name in _HISTORIES:
            if self.truncated:  # a row limit keeps the newest
                datasets[name], coverage[name]["status"] = datasets[name][-len(datasets[name]) // 8 :], "truncated"
            else:
                coverage[name]["window"] = {"start": self.time(0), "end": self.time(self.end)}
        return {"observed_at": self.time(self.end), "coverage": coverage, "datasets": dict(datasets)}
