"""The account: its objects, its clock, and the evidence that can be collected from it."""

from datetime import UTC, datetime, timedelta
from itertools import count
from uuid import UUID

from . import history, pipes, scheduler, show
from .context import Context
from .duck import Duck
from .errors import not_found
from .lexer import name_in, shown
from .loading import File
from .session import Session
from .values import checked_zone


class Account:
    def __init__(self, now, timezone="UTC", undrop_revives_streams=True):
        if not now.tzinfo:
            raise ValueError("`now` needs a zone")
        self.now, self.timezone = now.astimezone(UTC), checked_zone(timezone)
        self.undrop_revives_streams, self.fault = undrop_revives_streams, None
        self.usage_delay = timedelta(hours=2)  # of ACCOUNT_USAGE; Snowflake allows a quiet table two days
        self.duck, self.next_id = Duck(), count(1).__next__
        self.roles = {"PUBLIC": set(), "SYSADMIN": set(), "USERADMIN": set(), "SECURITYADMIN": {"USERADMIN"}}
        self.roles["ACCOUNTADMIN"] = {"SYSADMIN", "SECURITYADMIN"}
        self.containers, self.warehouses, self.objects, self.files = set(), set(), {}, {}
        self.dropped_tables, self.loads, self.running, self.task_history, self.query_history = [], [], [], [], []

    def session(self, role="ACCOUNTADMIN", user="OPERATOR", timezone=None):
        return Session(self, role if role in self.roles else name_in(role)[0], user, timezone)

    def advance(self, seconds):
        until = self.now + timedelta(seconds=seconds)
        while due := [pending for pending in (*scheduler.events(self), *pipes.events(self)) if pending[0]]:
            when, action = min(due, key=lambda event: event[0])
            if when > max(until, self.now):
                break
            self.now = max(self.now, when)
            action()
        self.now = max(self.now, until)

    def put_file(self, stage, path, csv_text, notify=True):
        """`stage` is a name as SQL writes it, and need only be qualified enough to be unique."""
        name = name_in(stage.removeprefix("@"))
        (found,) = [candidate for candidate in self.every("STAGE") if candidate.name[-len(name) :] == name]
        url = found.folder + path
        self.files[url] = File(url, csv_text, self.now)
        for pipe in self.every("PIPE") if notify else ():
            pipe.notify(url)

    def bundle(self):
        context = Context(self.session())
        datasets = {
            f"{kind.lower()}s": [show.object_row(context, obj) for obj in context.catalog.visible(kind)]
            for kind in show.DETAILS
        }
        datasets |= {
            "task_history": [row for _, row in history.task_runs(self)],
            "pipe_status": [{"pipe": str(pipe), "status": pipe.status()} for pipe in self.every("PIPE")],
            "copy_history": history.usage_loads(self),
            "query_history": self.query_history,
        }
        texts = {name: [{key: _iso(row[key]) for key in row} for row in rows] for name, rows in datasets.items()}
        return {"observed_at": _iso(self.now), "datasets": texts}

    def tick(self):
        self.now += timedelta(milliseconds=1)

    def next_uuid(self):
        return str(UUID(int=self.next_id()))

    def every(self, kind):
        return [obj for obj in self.objects.values() if obj.kind == kind]

    def roles_of(self, role):
        """The role, and those whose privileges it inherits."""
        return {role, "PUBLIC"}.union(*map(self.roles_of, self.roles[role]))

    def warehouse(self, name):
        if name not in self.warehouses:
            raise not_found("WAREHOUSE", shown(name))
        return name


def _iso(cell):
    return cell.isoformat(timespec="milliseconds") if isinstance(cell, datetime) else cell
