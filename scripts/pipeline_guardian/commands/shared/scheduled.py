"""`analyze` with --state or --notify: remembers the last run, and tells people what is different."""

import json
import os
import time
from argparse import Namespace
from pathlib import Path

from pipeline_guardian.answers.diagnose import facts_of, readable_errors
from pipeline_guardian.answers.endings import Endings
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.answers.report import build_report
from pipeline_guardian.answers.saved_reports import read_state
from pipeline_guardian.commands.shared.errors import CommandError, as_command_error
from pipeline_guardian.commands.shared.inputs import read_document
from pipeline_guardian.commands.shared.output import note
from pipeline_guardian.commands.shared.private_files import check_writable, write_privately
from pipeline_guardian.commands.shared.request import request_of
from pipeline_guardian.commands.shared.settings import settings_of
from pipeline_guardian.evidence.formats.settings import read_settings
from pipeline_guardian.evidence.privacy.labels import without_secrets
from pipeline_guardian.model.notifications import State
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.reports.fields import as_dict
from pipeline_guardian.model.thresholds import OLDEST_EVIDENCE
from pipeline_guardian.model.times import Instant, iso
from pipeline_guardian.model.timestamps import parse_time
from pipeline_guardian.notify.notifier import Notifier
from pipeline_guardian.notify.posting import NotSetUp
from pipeline_guardian.rules.engine.facts import Facts


class ScheduledCheck:
    """Whatever is wrong with its own set-up stops it here, before anything is collected or sent."""

    def __init__(self, arguments: Namespace) -> None:
        self._arguments, self._settings = arguments, settings_of(arguments)
        self._path = Path(arguments.state) if arguments.state else None
        if self._path and self._settings.get("pseudonymize"):
            raise CommandError("--state cannot match incidents under pseudonyms. Leave out one or the other.")
        if self._path:
            check_writable(self._path)
        self._state = _read_state(self._path) if self._path else State()
        routes = read_settings(self._settings).routes
        try:
            self._notifier = Notifier(self._state, arguments.notify, routes, os.environ)
        except NotSetUp as error:
            raise CommandError(str(error), redacted=True) from None
        self.is_all_delivered = True
        self.too_old: str | None = None
        if self._path is None:
            note("Without --state, every run posts every incident again, and none is ever resolved.")

    def run(self, objects: list[str]) -> Report:
        arguments, state, clock = self._arguments, self._state, time.time()
        try:
            evidence = request_of(arguments, self._settings).evidence()
            with readable_errors():
                facts = facts_of(evidence, arguments.as_of, self._settings, state.report)
                report = build_report(facts, state.report)
            shown = focus(report, incidents=arguments.incident, objects=objects)
        except Exception as error:
            known = as_command_error(error)
            self._notifier.queue_health(self._what(), known.safe_message)
            self._deliver()
            raise known from None
        if state.first_seen is None or state.report is None or state.report.observed_at != report.observed_at:
            state.first_seen = clock
        if not arguments.allow_incomplete:
            now = parse_time(arguments.as_of, facts.settings.time_format)[0] if arguments.as_of else clock
            self.too_old = _too_old(facts, now)
        # One look at an old file is somebody's trial. The same file for hours is a collector that has stopped.
        problem = self.too_old if clock - state.first_seen > OLDEST_EVIDENCE else None
        is_partial = shown.collector_ingestion.partial and not arguments.allow_incomplete
        self._notifier.queue_health(self._what(), shown.evidence_gaps[0] if is_partial else problem, in_part=True)
        self._notifier.queue_incidents(shown, Endings(state.report or report, facts).is_over, arguments.notify_on)
        state.report = report
        self._deliver()
        return shown

    def _what(self) -> str:
        arguments = self._arguments
        if arguments.connection:
            scope = ", ".join([*arguments.database, *arguments.schema, *arguments.object])
            return f"the connection {arguments.connection}" + (f" ({scope})" if scope else "")
        return without_secrets(", ".join([*arguments.input, *arguments.paths])) or "standard input"

    def _deliver(self) -> None:
        """Saved first, so that a run that is killed while it posts repeats a message, and loses none."""
        self._save()
        if not any(ledger.undelivered for ledger in self._state.receivers):
            return
        try:
            for problem in self._notifier.deliver():
                self.is_all_delivered = False
                note(problem + (" The next run will try again." if self._path else ""), redacted=True)
        finally:
            self._save()

    def _save(self) -> None:
        if self._path:
            write_privately(self._path, json.dumps(as_dict(self._state)) + "\n")


def _too_old(facts: Facts, now: Instant) -> str | None:
    is_live = any(subject.deployed for subject in facts.pipeline.all(Object))
    if is_live and facts.now and now - facts.now > OLDEST_EVIDENCE:
        return f"The evidence is from {iso(facts.now)}, so it says nothing about now. Collect it again."
    return None


def _read_state(path: Path) -> State:
    if not path.exists() or not path.stat().st_size:
        return State()
    if state := read_state(read_document(str(path)).value, str(path)):
        return state
    raise CommandError(f"{path}: --state did not write this file, so it was left alone. Move it, or name another.")
