"""Plants faults in streaming channels, alerts, auto-refresh and error tables, among healthy ones of each kind."""

import random
from collections import Counter

from tests.support.builders import (
    BAD_COLUMN,
    DAY,
    ago,
    alert,
    commit,
    count,
    dynamic,
    evaluation,
    external,
    iceberg,
    refresh,
    report_of,
    runs,
    short,
    table,
    task,
)


def _channel(name, since, chance):
    every, share = chance.choice([5, 15, 30]), chance.choice([0.05, 0.5, 1])
    sizes = {at: chance.randint(200, 5000) for at in range(chance.randint(0, 4), DAY, every)}
    return [commit(at, round(rows * share) * (at < since), rows, name) for at, rows in sizes.items()]


def _alert(name, since, chance):
    broken, blip = chance.choice(["CONDITION_FAILED", "ACTION_FAILED", "FAILED"]), chance.randint(30, 200) * 5
    rows = [alert(name, f"{name}_WATCHED")]
    for at in range(5, DAY, 5):
        normal = chance.choice(["CONDITION_FALSE", "TRIGGERED"])
        rows.append(evaluation(name, at, *((broken, BAD_COLUMN) if at < since or at == blip else (normal,))))
    return rows


def _reader(name):
    return [dynamic(f"{name}_DT", name), [refresh(f"{name}_DT", at) for at in range(5, 200, 6)]]


def _iceberg(name, since, chance):
    state = chance.choice(["STOPPED", "STALLED", "ICEBERG_TABLE_NOT_INITIALIZED"]) if since else "RUNNING"
    return [iceberg(name, state, since or chance.randint(1, 9 * DAY)), _reader(name)]


def _external(name, since, chance):
    return [external(name, "The stage was dropped." if since else None)]


def _error_table(name, since, chance):
    found = {"rows_set_aside": chance.randint(1, 900), "first_error_at": ago(since)} if since else {"rows_set_aside": 0}
    writer = task(f"{name}_LOAD", f"INSERT INTO {name} SELECT 1")
    return [table(name, error_logging="ON"), writer, runs(f"{name}_LOAD", 125, 65, 5), count(name, **found)]


def measure(seeds):
    score = Counter()
    for seed in seeds:
        chance, rows, planted = random.Random(seed), [], set()
        for number in range(50):
            name, make = f"OBJECT_{number}", chance.choice([_channel, _alert, _iceberg, _external, _error_table])
            since = chance.randint(40, 20 * 60) if chance.random() < 0.3 else 0
            rows.append(make(name, since, chance))
            planted |= {name} if since else set()
        found = {
            short(incident["origin"]) for incident in report_of(rows)["incidents"] if incident["severity"] != "low"
        }
        score.update(planted=len(planted), healthy=50 - len(planted), found=len(found & planted))
        score.update(false=len(found - planted))
    return score


def table_of_scores():
    score = measure(range(100, 120))
    yield "| faults planted | origin of its own incident | healthy objects | false incidents |"
    yield "|---|---|---|---|"
    yield f"| {score['planted']} | {score['found'] / score['planted']:.1%} | {score['healthy']} | {score['false']} |"
