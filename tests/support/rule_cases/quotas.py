"""A resource monitor that is about to stop a task. It is the 11th of the month."""

from tests.support.builders import NO_QUOTA, run, task

MONTHLY = {"frequency": "MONTHLY", "start_time": "2026-01-01T00:00:00Z"}


def capped(used, error=None, **columns):
    monitor = {"name": "CAP", "credit_quota": "500.00", "used_credits": str(used), "level": "WAREHOUSE"}
    warehouse = {"name": "WH", "size": "X-Small", "resource_monitor": "CAP"}
    return [task("T"), run("T", 5, error), ("resource_monitors", monitor | columns), ("warehouses", warehouse)]


CASES = {
    "QUOTA_NEARLY_USED": [
        ("T high quota", "495 of 500", capped(495, **MONTHLY)),
        ("T medium quota", "its pace is unknown", capped(495)),
        ("T high quota", "it suspends short of its quota", capped(395, suspend_at="80%", **MONTHLY)),
        (None, "it only notifies", capped(495, suspend_at=None, suspend_immediately_at=None)),
        (None, "it is reset first", capped(480, frequency="MONTHLY", start_time="2025-12-12T09:00:00Z")),
        (None, "it has stopped the task already", capped(500, NO_QUOTA)),
    ]
}
