"""The tools. An agent reads each docstring as the tool's description."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pipeline_guardian.answers.diagnose import check_the_fix, incident_before, report_of
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.answers.impact import foresee, holds_a_plan, touched_by_the_change
from pipeline_guardian.answers.inspection import inspect, names_a_run
from pipeline_guardian.api.collecting import scope_for_verifying
from pipeline_guardian.cli.exits import CommandError
from pipeline_guardian.cli.explain import find_term
from pipeline_guardian.cli.impact import SCOPE_OF_A_CHANGE, change_in, read_change
from pipeline_guardian.cli.inputs import document_in
from pipeline_guardian.cli.serving.handles import Handles, Held, is_a_handle
from pipeline_guardian.cli.serving.sources import Sources
from pipeline_guardian.evidence.formats.documents import Named
from pipeline_guardian.model.records import replace
from pipeline_guardian.render.brief import AS_TOOLS, render_brief
from pipeline_guardian.render.details import render_details
from pipeline_guardian.render.explanation import explanation, render_explanation
from pipeline_guardian.render.impact import render_impact
from pipeline_guardian.render.inspection import render_inspection
from pipeline_guardian.render.status import render_status
from pipeline_guardian.render.verification import render_verification

_WIDTH = 160
_LONGEST_ANSWER = 24_000
Names = list[str] | None


class Tools:
    def __init__(self, sources: Sources, settings: Mapping[str, Any], as_of: str | None) -> None:
        self.sources, self._settings, self._as_of, self._handles = sources, settings, as_of, Handles()

    def all(self) -> list[Callable[..., str]]:
        return [self.analyze, self.verify, self.impact, self.inspect, self.status, self.explain]

    def analyze(
        self,
        evidence: str = "",
        paths: Names = None,
        connection: str = "",
        handle: str = "",
        databases: Names = None,
        since: str = "",
        as_of: str = "",
        incident: str = "",
        object: str = "",
        runbook: bool = False,
        details: bool = False,
    ) -> str:
        """Diagnose Snowflake tasks, streams, dynamic tables and pipes: what broke, what changed, which rows are
        missing, and the fix.

        Give `evidence` (pasted results or JSON, as text, unedited), `paths` (files or folders), a `connection`
        (narrowed by `databases`, and `since` such as 24h), or an earlier answer's `handle`. What comes with a handle
        is added to its evidence. `as_of` is the time of a paste, such as 2026-03-10T09:00:00Z. `incident` (an id or
        a number) or `object` (a name) narrows the answer. `runbook` adds the SQL of the fix, for a person to approve
        and run. `details` gives every finding, step and gap.
        """
        scope = {"database": databases, "since": since, "object": [object] if object and not databases else None}
        documents = self._gather(evidence, paths, handle, self._live(connection, scope))
        settings = {**self._settings, "runbook": True} if runbook else self._settings
        report = report_of(documents, as_of=self._now(as_of, handle), settings=settings)
        held = self._keep(documents, as_of, handle)
        report = focus(report, incidents=[incident] if incident else [], objects=[object] if object else [])
        return _answer(render_details(report, _WIDTH).plain if details else render_brief(report, AS_TOOLS), held)

    def verify(
        self,
        before: str,
        after: str = "",
        paths: Names = None,
        connection: str = "",
        as_of: str = "",
        incident: str = "",
    ) -> str:
        """Test whether an incident is fixed, missed rows included.

        `before` is the incident's handle, or its evidence as text. The newer evidence is `after` (text or a handle),
        `paths`, or is collected through `connection`. `as_of` is the time of the newer evidence. `incident` (an id
        or a number) judges that one alone.
        """
        earlier = self._gather(before, None, "", None)
        report, incidents = (
            incident_before(earlier, self._settings, as_of=self._now("", before)),
            [incident] if incident else [],
        )
        adjust = partial(scope_for_verifying, focus(report, incidents=incidents), reach_the_onset=True)
        collect = partial(self.sources.collect, connection, {"row_budget": math.inf}, adjust) if connection else None
        documents = self._gather(after, paths, "", collect)
        result = check_the_fix(
            report, documents, as_of=self._now(as_of, after), settings=self._settings, incidents=incidents
        )
        return _answer(render_verification(result, _WIDTH).plain, self._keep(documents, as_of, after))

    def impact(
        self,
        change: str = "",
        change_paths: Names = None,
        evidence: str = "",
        paths: Names = None,
        connection: str = "",
        handle: str = "",
        databases: Names = None,
    ) -> str:
        """Say what a change will break before it is deployed, and its safe form. The change is read, and never run.

        The change is `change` (the text of a migration or of a Terraform plan's JSON) or `change_paths`. What is
        deployed is `evidence`, `paths`, `connection` or `handle`, as for analyze.
        """
        proposed = [change_in("change.sql", change)] if change.strip() else []
        proposed += (each for path in change_paths or () for each in self.sources.read(path, read_change))
        if not proposed:
            raise CommandError("no change was given. Give `change` or `change_paths`.")
        collect = None
        if connection:
            adjust = partial(replace, **SCOPE_OF_A_CHANGE)
            touched = touched_by_the_change(proposed)
            collect = partial(self.sources.collect, connection, {"database": databases}, adjust, touched)
        plans = [] if evidence or paths or handle or connection else list(filter(holds_a_plan, proposed))
        deployed = plans or self._gather(evidence, paths, handle, collect)
        report = foresee(proposed, deployed, as_of=self._now("", handle), settings={**self._settings, "runbook": True})
        return _answer(render_impact(report, _WIDTH, with_sql=True).plain, self._keep(deployed, "", handle))

    def inspect(
        self,
        name: str,
        handle: str = "",
        evidence: str = "",
        paths: Names = None,
        connection: str = "",
        run: str = "",
        as_of: str = "",
    ) -> str:
        """One object's neighbours, runs, timings and pending work, or one run of its graph, step by step.

        `name` is an object or a query id, and `run` the id of one of its runs. The evidence is as for analyze.
        """
        scope = {"object": None if names_a_run(name) else [name], "row_budget": math.inf}
        documents = self._gather(evidence, paths, handle, self._live(connection, scope))
        view = inspect(documents, name, run=run or None, as_of=self._now(as_of, handle), settings=self._settings)
        return _answer(render_inspection(view, _WIDTH).plain, self._keep(documents, as_of, handle))

    def status(
        self,
        handle: str = "",
        evidence: str = "",
        paths: Names = None,
        connection: str = "",
        databases: Names = None,
        as_of: str = "",
    ) -> str:
        """One line for each pipeline: its state, last delivery, lag, and where it is stuck. The evidence is as for
        analyze.
        """
        documents = self._gather(evidence, paths, handle, self._live(connection, {"database": databases}))
        report = report_of(documents, as_of=self._now(as_of, handle), settings=self._settings)
        return _answer(render_status(report, _WIDTH).plain, self._keep(documents, as_of, handle))

    def explain(self, code: str) -> str:
        """What a finding code such as STREAM_STALE, or a cause such as quota, means, and what to do about it."""
        return render_explanation(explanation(find_term(code)), _WIDTH).plain

    def _live(self, connection: str, scope: dict[str, Any]) -> Callable[[], Named] | None:
        if not connection and (scope.get("database") or scope.get("since")):
            raise CommandError("`databases` and `since` apply to a live account. Add `connection`, or leave them out.")
        return partial(self.sources.collect, connection, scope) if connection else None

    def _gather(self, text: str, paths: Names, handle: str, collect: Callable[[], Named] | None) -> list[Named]:
        documents = list(self._handles.get(handle).documents) if handle else []
        if is_a_handle(text):
            documents += self._handles.get(text).documents
        elif text.strip():
            documents.append(document_in("the evidence", text))
        documents += (each for path in paths or () for each in self.sources.read(path))
        documents += [collect()] if collect else []
        if not documents:
            raise CommandError(f"no evidence was given. Give its text, paths or a connection. {self.sources.offer()}")
        return documents

    def _now(self, as_of: str, handle: str) -> str | None:
        return as_of or (self._handles.get(handle).as_of if is_a_handle(handle) else None) or self._as_of

    def _keep(self, documents: list[Named], as_of: str, handle: str) -> Held:
        earlier = self._handles.get(handle) if is_a_handle(handle) else None
        if earlier and len(earlier.documents) == len(documents) and not as_of:
            return earlier
        return self._handles.keep(documents, self._now(as_of, handle))


def _answer(text: str, held: Held) -> str:
    if len(text) > _LONGEST_ANSWER:
        kept = text[:_LONGEST_ANSWER].rpartition("\n")[0]
        left_out = len(text.splitlines()) - len(kept.splitlines())
        text = f"{kept}\n… and {left_out:,} more lines. Ask about one incident or object.\n"
    return f"{text.rstrip()}\n\nHandle: {held.handle} (pass it as `handle` to ask more about this evidence)\n"
