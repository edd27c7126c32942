"""A scheduled check asks only for new rows, and finds what a whole collection does."""

from pipeline_guardian.collect.scope import Scope
from pipeline_guardian.commands.shared.account import Account as OpenAccount
from pipeline_guardian.evidence.reader import read_bundle
from tests.bench.rollups import diagnosis, sender
from tests.support.builders import BAD_COLUMN, DAY, HOUR, bundle, changed, copy, pipe, run, status, table, task
from tests.support.loopback.account import Account


def collected(now, last):
    """At this many minutes after the first check. T has failed since that check, and the views run late."""
    times = range(-6 * DAY, now - 2, 15)
    rows = [
        *(task("T", "INSERT INTO out SELECT * FROM src", schedule="15 MINUTE"), table("SRC"), table("OUT")),
        *(pipe("P"), status("P"), [copy("P", -at) for at in times]),
        [run("T", -at, BAD_COLUMN if at >= 0 else None) for at in times],
        [changed(-at, 100) for at in range(-20 * DAY, now - HOUR, HOUR)],
    ]
    send, read = sender(Account(bundle(rows, at=-now))), []

    def counting(sql):
        read.extend(found := send(sql))
        return found

    receipt, last = OpenAccount("test", counting).collect_after(last, Scope(), lambda line: None)
    return receipt, last, len(read)


def histories(receipt):
    objects = {obj.name[-1]: obj for obj in read_bundle(receipt).objects}
    return objects["T"].history.hours, objects["P"].loads.hours, objects["SRC"].volume.hours


def test_a_steady_check_reads_a_tenth_of_the_rows_and_finds_the_same():
    _, last, _ = collected(0, None)
    for now in (15, 30, 8 * HOUR, 8 * HOUR + 15):
        steady, last, read = collected(now, last)
    whole, _, all_rows = collected(now, None)
    assert diagnosis(steady) == diagnosis(whole)
    assert "TASK_FAILED" in {finding[0] for finding in diagnosis(steady)}
    assert histories(steady) == histories(whole)
    assert 10 * read <= all_rows


def test_everything_is_read_again_after_a_day():
    _, last, all_rows = collected(0, None)
    assert collected(DAY + 15, last)[2] > all_rows
