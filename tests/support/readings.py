"""Parts of an answer, in forms that are short to compare."""

from pipeline_guardian import verify
from tests.support.builders import short


def partial(report):
    return report["collector_ingestion"]["partial"]


def blamed_queries(report):
    return [change["query_id"] for change in report["incidents"][0]["changes"]]


def window_starts(report):
    listed = report["incidents"][0]["missed_windows"]
    return {short(window["node_id"]): (window["start"], window["catches_up"]) for window in listed}


def invariant_results(before, after, **options):
    return {invariant["check"]: invariant["result"] for invariant in verify(before, after, **options)["invariants"]}
