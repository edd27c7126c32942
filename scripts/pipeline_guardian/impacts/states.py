"""The pipeline before a change and after it."""

from collections import defaultdict
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.graph.change_log import touched_by
from pipeline_guardian.graph.links import Role
from pipeline_guardian.model.changes import GIVES_SQL, Action, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import SafeForm, Severity, Signal
from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.objects import Alert, Kind, Object, Pipe, Runner, Stored, View
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import Statement
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.model.wording import listed
from pipeline_guardian.projects.catalog import Applied, Catalog, Key, key_of
from pipeline_guardian.projects.scripts import Placed
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.sql.tokens import HOLE
from pipeline_guardian.sql.verbs import Reader

_FURTHEST_LOOK, _NAMED = 200, 2


class Transition(Struct, dict=True):
    before: Derived
    after: Facts
    # As the last statement left it.
    catalog: Catalog
    # The statements that read or write rows, each after the number of the change before it.
    queries: list[tuple[int, Placed]]

    @cached_property
    def _deployed(self) -> dict[Key, Object]:
        return {key_of(each): each for each in self.before.pipeline.all(Object)}

    @cached_property
    def _by_last_part(self) -> dict[Key, list[Applied]]:
        index: dict[Key, list[Applied]] = defaultdict(list)
        for each in self.catalog.log:
            index[each.change.domain.namespace, touched_by(each.change)[-1:]].append(each)
        return dict(index)

    @cached_property
    def dml(self) -> list[tuple[int, Placed, Statement]]:
        creating = (
            (each.number, each.statement)
            for each in self.catalog.log
            if each.change.domain is Domain.TABLE and each.statement.command.creates
        )
        return [
            (number, placed, Reader(placed.command.tokens, placed.command.scope, lambda _: HOLE).statement())
            for number, placed in (*self.queries, *creating)
        ]

    def changes_to(self, domain: Domain, name: Name) -> list[Applied]:
        """In the order in which they run."""
        found = self._by_last_part.get((domain.namespace, name[-1:]), ())
        return [each for each in found if may_be_the_same(touched_by(each.change), name)]

    def deployed_under(self, key: Key) -> Object | None:
        return self._deployed.get(key)

    def made_at(self, key: Key) -> int:
        """The number of the change that made the object. 0 for one that was there before."""
        made = self.catalog.made.get(key)
        return made.number if made else 0

    def last_edit(self, domain: Domain, name: Name) -> Applied | None:
        """The statement that last gave it its SQL."""
        edits = (each for each in self.changes_to(domain, name) if each.change.action in GIVES_SQL)
        return max((each for each in edits if not each.change.other), key=lambda each: each.number, default=None)

    def will_run(self, each: Object) -> bool:
        """A view or a stream is always there to be read."""
        if key_of(each) in self.catalog.gone:
            return False
        if isinstance(each, Alert):
            return not each.suspended
        return not isinstance(each, Runner | Pipe) or is_live(each, self.after.pipeline)

    def name(self, domain: Domain, name: Name) -> str:
        node = self.after.pipeline.find(name) if domain.namespace is Domain.TABLE else None
        return node.id if node else self.after.mention(name)

    def does(self, applied: Applied) -> str:
        """What a statement does, in words that follow its place."""
        change = applied.change
        noun = "" if change.domain.namespace is Domain.TABLE else f"the {change.domain} "
        subject = noun + self.name(change.domain, change.name)
        other = self.after.mention(change.other) if change.other else ""
        column = self.after.mention((*change.name, change.column)) if change.column else subject
        if role := self.role_dropped_by(applied):
            verb = "replaces" if applied.statement.command.creates else "drops"
            owns = f", which owns {subject}" if change.action is Action.TRANSFER_OWNERSHIP else ""
            return f"{verb} the role {role}{owns}"
        is_new = self.deployed_under(applied.key) is None and applied.key not in self.catalog.former
        return {
            Action.DROP: f"drops {subject}",
            Action.RENAME: f"renames {subject} to {other}",
            Action.SWAP: f"swaps {subject} with {other}",
            Action.CREATE: f"renames {other} to {subject}"
            if other
            else f"creates {subject}{'' if is_new else ' anew'}",
            Action.REPLACE: f"replaces {subject}",
            Action.REDEFINE: f"redefines {subject}",
            Action.ADD_COLUMN: f"adds {column}",
            Action.DROP_COLUMN: f"drops {column}",
            Action.RENAME_COLUMN: f"renames {column} to {other}",
            Action.RETYPE_COLUMN: f"changes the type of {column}",
            Action.REQUIRE_VALUE: f"requires a value in {column}",
            Action.SET_URL: f"changes the URL of {subject}",
            Action.SET_POLICY: f"changes a policy on {subject}",
            Action.STOP_CHANGE_TRACKING: f"turns off change tracking on {subject}",
            Action.SUSPEND: f"{'pauses' if change.domain is Domain.PIPE else 'suspends'} {subject}",
            Action.TRANSFER_OWNERSHIP: f"gives {subject} to the role {self.after.mention(change.grantee or '?')}",
        }.get(change.action, f"changes {subject}")

    def role_dropped_by(self, applied: Applied) -> str | None:
        """For a change that only follows from DROP ROLE, or from replacing one."""
        command = applied.statement.command
        return self.after.mention(command.name) if command.domain is Domain.ROLE and command.name else None

    def what_follows(self, each: Object, *, is_certain: bool = True, fate: str | None = None) -> str:
        """What happens to it, and to the tables at the ends below it."""
        will = "will" if is_certain else "may"
        ends = self._ends_below(each)
        below = f", and {listed([one.id for one in ends])} {will} stop getting data" if ends else ""
        return f"It {will} {fate or _fate(each)}{below}."

    def _ends_below(self, each: Object) -> list[Object]:
        pipeline, reached, seen = self.after.pipeline, [each], {each.id}
        for one in islice(reached, _FURTHEST_LOOK):
            following = [
                next_one for next_one in pipeline.after(one, Object, Role.DATA | Role.ORDER) if next_one.id not in seen
            ]
            reached += following
            seen.update(next_one.id for next_one in following)
        tables: list[Object] = [one for one in reached[1:_FURTHEST_LOOK] if isinstance(one, Stored | View)]
        ends = [one for one in tables if not pipeline.after(one, Object)]
        return (ends or tables[-1:])[:_NAMED]


def _fate(each: Object) -> str:
    match each.kind:
        case Kind.TASK:
            return "fail at its next run"
        case Kind.DYNAMIC_TABLE:
            return "fail at its next refresh"
        case Kind.ALERT:
            return "fail at its next evaluation"
        case Kind.PIPE:
            return "stop loading"
        case Kind.STREAM:
            return "go stale"
        case Kind.VIEW | Kind.TABLE:
            return "fail when it is read"


class Contact(NamedTuple):
    """A change to something that an object uses."""

    subject: Object
    use: Use
    applied: Applied
    # False when a view or a stream stands between them.
    is_direct: bool
    # The SQL function whose body names it.
    function: Name | None = None


class Forecast(NamedTuple):
    code: Code
    signal: Signal


def forecast(
    code: Code, severity: Severity, cause: Cause, applied: Applied, evidence: str, safe_form: SafeForm | str
) -> Forecast:
    form = SafeForm(safe_form) if isinstance(safe_form, str) else safe_form
    is_in_doubt = severity < Severity.HIGH and code is not Code.CHANGE_FORCES_REBUILD
    confidence = Confidence.SUSPECTED if is_in_doubt else Confidence.DERIVED
    return Forecast(code, Signal(severity, cause, evidence, confidence, place=applied.place, safe_form=form))


def breaks(
    applied: Applied, cause: Cause, evidence: str, safe_form: SafeForm | str, *, is_certain: bool = True
) -> Forecast:
    found = forecast(
        Code.CHANGE_BREAKS_READER, Severity.HIGH if is_certain else Severity.MEDIUM, cause, applied, evidence, safe_form
    )
    return found if is_certain else found._replace(signal=replace(found.signal, state="may break"))


def verb_for(use: Use) -> str:
    if use.domain in (Domain.SEQUENCE, Domain.TASK):
        return "executes" if use.domain is Domain.TASK else "takes values from"
    verbs = {
        Relation.WRITES: "writes",
        Relation.CALLS: "calls",
        Relation.LOADS_WITH: "loads with",
        Relation.RUNS_ON: "runs on",
        Relation.LIVES_IN: "uses",
    }
    return verbs.get(use.relation, "reads")
