"""`analyze` with --state or --notify: remembers the last run, and tells people what is different."""

import os
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pipeline_guardian.answers.diagnose import facts_of, readable_errors
from pipeline_guardian.answers.endings import Endings
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.answers.memory.past_incidents import incidents_that_are_down, owes_a_backfill, record_incidents
from pipeline_guardian.answers.memory.recall import keep_definitions_and_totals
from pipeline_guardian.answers.owners import owners_reached
from pipeline_guardian.answers.report import build_report
from pipeline_guardian.commands.shared.errors import CommandError, as_command_error
from pipeline_guardian.commands.shared.output import note
from pipeline_guardian.commands.shared.request import request_of
from pipeline_guardian.commands.shared.settings import settings_of
from pipeline_guardian.commands.shared.state_file import StateFile, StateInUse, open_state
from pipeline_guardian.evidence.formats.documents import NamedInput
from pipeline_guardian.evidence.formats.settings import read_settings
from pipeline_guardian.evidence.privacy.labels import without_secrets
from pipeline_guardian.model.memory import Memory
from pipeline_guardian.model.notifications import State
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.thresholds import OLDEST_EVIDENCE
from pipeline_guardian.model.times import Instant, iso
from pipeline_guardian.model.timestamps import parse_time
from pipeline_guardian.notify.notifier import Notifier
from pipeline_guardian.notify.posting import Heartbeat, NotSetUp
from pipeline_guardian.notify.queueing import Standing
from pipeline_guardian.rules.engine.facts import Facts


class ScheduledCheck:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        # These stand in until the file is open, so that a state that cannot be opened is posted too.
        self._file: StateFile | None = None
        self._state, self._memory = State(), Memory()
        self.is_all_delivered = True
        self.too_old: str | None = None

    @contextmanager
    def run(self, objects: list[str]) -> Iterator[Report]:
        """Its incidents count as seen only once the block has ended, so a gate still fails after a run is killed."""
        with ExitStack() as stack:
            try:
                self._open(stack)
                heartbeat = Heartbeat(os.environ)
                report, shown = self._check(objects)
            except StateInUse:
                raise
            except Exception as error:
                known = (
                    CommandError(str(error), redacted=True) if isinstance(error, NotSetUp) else as_command_error(error)
                )
                self._post_failure(known.safe_message)
                raise known from None
            yield shown
            if self.is_all_delivered and not self.too_old and (problem := heartbeat.call()):
                self.is_all_delivered = False
                note(problem, redacted=True)
            self._save(report=report)

    def _open(self, stack: ExitStack) -> None:
        if self._arguments.state is None:
            note("Without --state, every run posts every incident again, and none is ever resolved.")
            return
        file = stack.enter_context(open_state(Path(self._arguments.state)))
        self._state, self._memory = file.state(), file.memory()
        self._file = file

    def _check(self, objects: list[str]) -> tuple[Report, Report]:
        """The whole report, and the part that was asked for. The set-up is checked before anything is collected."""
        arguments, state, memory, settings = self._arguments, self._state, self._memory, settings_of(self._arguments)
        if self._file and settings.get("pseudonymize"):
            raise CommandError("--state cannot match incidents under pseudonyms. Leave out one or the other.")
        routes = read_settings(settings).routes
        notifier = Notifier(state, arguments.notify, routes, os.environ)
        evidence = self._evidence(settings)
        with readable_errors():
            facts = facts_of(evidence, arguments.as_of, settings, state.report, memory=memory)
            report = build_report(facts, state.report)
        endings = Endings(facts)
        if self._file:
            record_incidents(memory, report, endings)
            keep_definitions_and_totals(memory, facts)
        shown = focus(report, incidents=arguments.incident, objects=objects)
        notifier.queue_health(self._what(), self._doubt_about(shown, facts), in_part=True)
        standing = Standing(
            down=incidents_that_are_down(report),
            works_again=endings.is_over,
            is_owed=lambda announced: owes_a_backfill(memory, announced.findings),
            is_the_first_check=self._file is not None and state.report is None,
        )
        notifier.queue_incidents(shown, standing, arguments.notify_on, owners_reached(report, facts, routes))
        self._save(memory=memory, first_seen=state.first_seen, receivers=state.receivers)
        self._deliver(notifier)
        return report, shown

    def _evidence(self, settings: dict[str, Any]) -> list[NamedInput]:
        request = request_of(self._arguments, settings)
        if self._file and request.live:
            self._save(collection=request.collect_what_is_new(self._file.collection()))
        return request.evidence()

    def _doubt_about(self, report: Report, facts: Facts) -> str | None:
        arguments, state, clock = self._arguments, self._state, time.time()
        if state.first_seen is None or state.report is None or state.report.observed_at != report.observed_at:
            state.first_seen = clock
        if arguments.allow_incomplete:
            return None
        now = parse_time(arguments.as_of, facts.settings.time_format)[0] if arguments.as_of else clock
        self.too_old = _too_old(facts, now)
        if report.collector_ingestion.partial:
            return report.evidence_gaps[0]
        # One look at an old file is somebody's trial. The same file for hours is a collector that has stopped.
        return self.too_old if clock - state.first_seen > OLDEST_EVIDENCE else None

    def _post_failure(self, problem: str) -> None:
        """To each default receiver that is set up, since the settings and the others may be what is wrong."""
        notifier = Notifier(self._state, self._arguments.notify, (), os.environ, skip_the_unset=True)
        by_hand = "" if self._file else " With no state to remember it, this message must be resolved by hand."
        notifier.queue_health(self._what(), problem + by_hand)
        with suppress(CommandError):  # the state cannot be written, which must not keep the message back
            self._save(receivers=self._state.receivers)
        with suppress(CommandError):
            self._deliver(notifier)

    def _what(self) -> str:
        arguments = self._arguments
        if arguments.connection:
            scope = ", ".join([*arguments.database, *arguments.schema, *arguments.object])
            return f"the connection {arguments.connection}" + (f" ({scope})" if scope else "")
        return without_secrets(", ".join([*arguments.input, *arguments.paths])) or "standard input"

    def _deliver(self, notifier: Notifier) -> None:
        """The queue is saved after each message, so a run that is killed repeats at most one, and loses none."""
        for problem in notifier.deliver(lambda: self._save(receivers=self._state.receivers)):
            self.is_all_delivered = False
            note(problem + (" The next run will try again." if self._file else ""), redacted=True)

    def _save(self, **parts: object) -> None:
        if self._file:
            self._file.save(**parts)


def _too_old(facts: Facts, now: Instant) -> str | None:
    is_live = any(subject.deployed for subject in facts.pipeline.all(Object))
    if is_live and facts.now and now - facts.now > OLDEST_EVIDENCE:
        return f"The evidence is from {iso(facts.now)}, so it says nothing about now. Collect it again."
    return None
