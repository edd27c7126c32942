"""Snowpipe: a queue of notified files, and a memory of its own."""

import json
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from .catalog import Securable, holds, key
from .errors import SqlError, compilation_error
from .lexer import name_in
from .loading import Copy, copied_files, files_under, parse_file, read_copy, write
from .storage import Transaction
from .values import Result

_LATENCY, _MEMORY, _REFRESH_REACH = timedelta(seconds=30), timedelta(14), timedelta(7)


@dataclass(eq=False, kw_only=True)
class Pipe(Securable):
    account: object
    definition: str
    copy: Copy
    options: dict
    resumed: datetime
    paused: datetime | None = None
    transferred: bool = False
    queue: dict = field(default_factory=dict)  # when each URL was queued
    processed: dict = field(default_factory=dict)  # when each URL loaded or failed
    latest: dict = field(default_factory=dict)  # the last* fields of its status

    @property
    def table(self):
        return self.account.objects.get(key("TABLE", self.copy.table))

    @property
    def channel(self):
        return "arn:aws:sqs:us-east-1:000000000000:sf-snowpipe" if self.options.get("AUTO_INGEST") else None

    @property
    def state(self):
        if self.copy.stage.dropped:
            replaced = key("STAGE", self.copy.stage.name) in self.account.objects
            return "STOPPED_STAGE_ALTERED" if replaced else "STOPPED_STAGE_DROPPED"
        if not self.table:
            return "STOPPED_MISSING_TABLE"
        if self.paused:
            return "PAUSED"
        allowed = all(holds(self.account, self.owner, self.table, privilege) for privilege in ("SELECT", "INSERT"))
        return "RUNNING" if allowed else "STALLED_COMPILATION_ERROR"

    def pending(self):
        self.queue = {url: at for url, at in self.queue.items() if self.account.now - at <= _MEMORY}
        return self.queue

    def wants(self, url):
        prefix, pattern = self.copy.prefix, self.copy.options.get("PATTERN", ".*")
        remembered = url in self.processed and self.account.now - self.processed[url] <= _MEMORY
        return url.startswith(prefix) and re.fullmatch(pattern, url.removeprefix(prefix)) and not remembered

    def notify(self, url):
        if not self.channel:
            return
        now = self.latest["lastReceivedMessageTimestamp"] = self.account.now
        if url.startswith(self.copy.prefix) and not self.state.startswith("STOPPED"):
            self.latest |= {"lastForwardedMessageTimestamp": now, "lastForwardedFilePath": url.split("/", 3)[-1]}
            if self.wants(url):
                self.pending().setdefault(url, now)

    def load(self, url):
        account, location = self.account, url[: url.rindex("/", 0, len(self.copy.prefix) + 1) + 1]
        account.tick()
        account.duck.use_zone(account.timezone)
        load = parse_file(self.copy, self.table, account.files[url], location)
        load = load._replace(pipe=self, received=self.queue.pop(url))
        write(Transaction(account, autocommit=True), self.table, [load])
        self.processed[url] = account.now
        if load.status != "Load failed":
            self.latest |= {"lastIngestedTimestamp": account.now, "lastIngestedFilePath": url.removeprefix(location)}

    def status(self):
        fields = {"executionState": self.state, "pendingFileCount": len(self.pending()), **self.latest}
        for url, queued in list(self.queue.items())[:1]:
            fields |= {"oldestPendingFilePath": url.removeprefix(self.copy.prefix), "oldestFileTimestamp": queued}
        if self.channel:
            fields |= {"notificationChannelName": self.channel, "numOutstandingMessagesOnChannel": 0}
        if self.state.startswith("STALLED"):
            fields["error"] = f"SQL compilation error:\nTable '{self.table}' does not exist or not authorized."
        return {name: _in_zulu(value) if isinstance(value, datetime) else value for name, value in fields.items()}


def _in_zulu(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def events(account):
    for pipe in account.every("PIPE"):
        if pipe.queue and pipe.state == "RUNNING" and not pipe.table.locked_by and pipe.pending():
            url, queued = next(iter(pipe.queue.items()))
            yield max(queued, pipe.resumed) + _LATENCY, partial(pipe.load, url)


def create(context, cursor, creation):
    options = cursor.options(AUTO_INGEST=cursor.boolean, INTEGRATION=cursor.string, COMMENT=cursor.string)
    cursor.expect("AS")
    first = cursor.at
    cursor.expect("COPY INTO")
    copy = read_copy(context, cursor)
    if {"FILES", "FORCE", "LOAD_UNCERTAIN_FILES"} & set(copy.options) or "ABORT_STATEMENT" in copy.options.values():
        raise compilation_error("The pipe's definition has a copy option that Snowpipe does not support.")
    if not ((old := context.catalog.in_the_way("PIPE", creation)) and creation.if_missing):
        context.catalog.find("TABLE", copy.table, "INSERT")
        fields = {"definition": cursor.since(first), "copy": copy, "options": options, "resumed": context.now}
        context.catalog.add(Pipe(**context.catalog.stamp(creation), account=context.account, **fields), old)


def _resume(pipe, now, overrides=()):
    if pipe.paused and now - pipe.paused > _MEMORY and "STALENESS_CHECK_OVERRIDE" not in overrides:
        raise SqlError(f"Pipe {pipe} is stale. Resume it with SYSTEM$PIPE_FORCE_RESUME and STALENESS_CHECK_OVERRIDE.")
    if pipe.transferred and "OWNERSHIP_TRANSFER_CHECK_OVERRIDE" not in overrides:
        raise SqlError(f"Pipe {pipe} has a new owner. Resume it with SYSTEM$PIPE_FORCE_RESUME.")
    if pipe.paused:
        pipe.paused, pipe.transferred, pipe.resumed = None, False, now


def _refresh(context, pipe, options):
    if pipe.state.startswith("STOPPED"):
        raise SqlError(f"Pipe {pipe} cannot be refreshed: it is {pipe.state}.")
    since = context.now - _REFRESH_REACH
    if text := options.get("MODIFIED_AFTER"):
        if not re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", text):
            raise compilation_error(f"MODIFIED_AFTER needs an ISO-8601 timestamp, not '{text}'.")
        if datetime.fromisoformat(text) < since:
            raise SqlError("MODIFIED_AFTER can be at most 7 days ago.")
        since = datetime.fromisoformat(text)
    copied, sent = {url for url, _ in copied_files(context.catalog.find("TABLE", pipe.copy.table, "INSERT"))}, []
    for file in files_under(context.account, pipe.copy.prefix + options.get("PREFIX", "")):
        if file.modified >= since and pipe.wants(file.url) and file.url not in copied:
            pipe.queue.setdefault(file.url, context.now)
            sent.append((file.url.removeprefix(pipe.copy.prefix), "SENT"))
    return Result(["File", "Status"], sent, ["VARCHAR"] * 2)


def alter(context, cursor, name):
    action = cursor.expect("REFRESH", "SET PIPE_EXECUTION_PAUSED =", "UNSET PIPE_EXECUTION_PAUSED")
    options = cursor.options(PREFIX=cursor.string, MODIFIED_AFTER=cursor.string) if action == "REFRESH" else {}
    pauses = action.startswith("SET") and cursor.boolean()
    cursor.end()
    pipe = context.catalog.owned("PIPE", name, "OPERATE")
    if action == "REFRESH":
        return _refresh(context, pipe, options)
    if pauses:
        pipe.paused = pipe.paused or context.now
    else:
        _resume(pipe, context.now)
    return None


def status_text(context, name):
    return json.dumps(context.catalog.find("PIPE", name_in(name), "MONITOR").status(), separators=(",", ":"))


def force_resume(context, name, overrides="OWNERSHIP_TRANSFER_CHECK_OVERRIDE"):
    pipe = context.catalog.owned("PIPE", name_in(name), "OPERATE")
    _resume(pipe, context.now, re.findall(r"\w+", overrides.upper()))
    return f"Pipe {pipe} resumed."
