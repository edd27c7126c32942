"""Graphs that are hard to report on."""

from tests.support.builders import bundle, run, task


def layers(depth, width=2, error="the job gave up"):
    rows = []
    for level in range(depth):
        parents = [f"T{level - 1}_{n}" for n in range(width)] if level else []
        rows += [[task(f"T{level}_{n}", after=parents), run(f"T{level}_{n}", 5, error)] for n in range(width)]
    return bundle(*rows)


def ring(size):
    names = [f"T{number}" for number in range(size)]
    sql = [f"INSERT INTO x{(number + 1) % size} SELECT * FROM x{number}" for number in range(size)]
    return bundle([[task(name, body), run(name, 5, f"Zork {name}")] for name, body in zip(names, sql, strict=True)])


HOSTILE = '</script><img src=x onerror="window.owned=1">\'`]]> \x1b[2J'


def hostile():
    return bundle(
        task(HOSTILE, "CALL hidden()", owner=HOSTILE), run(HOSTILE, 5, HOSTILE.replace('"', "").replace("'", ""))
    )
