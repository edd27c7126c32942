"""What runs before a change and does not run after it."""

from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.graph.uses import uses_of
from pipeline_guardian.impacts.materialized_views import is_materialized
from pipeline_guardian.impacts.states import Contact, Forecast, Transition, forecast
from pipeline_guardian.model.changes import Action, Change, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import SafeForm, Severity
from pipeline_guardian.model.objects import Alert, DynamicTable, Object, Pipe, Runner, Task
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.projects.catalog import Applied, key_of
from pipeline_guardian.projects.containers import CONTAINERS
from pipeline_guardian.sql.quoting import identifier

_NO_EDITS = (Action.SUSPEND, Action.RESUME, Action.DROP, Action.RENAME, Action.GRANT, Action.REVOKE)


def left_suspended(contact: Contact, transition: Transition) -> Forecast | None:
    each, applied, key = contact.subject, contact.applied, key_of(contact.subject)
    deployed = transition.deployed_under(key)
    if transition.catalog.switched.get(key) is not applied or deployed is None:
        return None
    if is_materialized(each):
        return _of_a_materialized_view(each, applied, transition)
    if not (runs_today(deployed, transition) and _is_suspended(each)):
        return None
    said, form = _what_stops_it(each, applied, transition)
    follows = transition.what_follows(each, fate="not run again")
    severity = _severity(deployed, applied, transition)
    return forecast(Code.CHANGE_LEAVES_SUSPENDED, severity, Cause.OPERATOR, applied, f"{said} {follows}", form)


def _of_a_materialized_view(view: Object, applied: Applied, transition: Transition) -> Forecast | None:
    if applied.change.action is not Action.SUSPEND or applied.number < transition.made_at(key_of(view)):
        return None
    said = f"{transition.does(applied)}, and nothing resumes it. {transition.what_follows(view)}"
    form = SafeForm(
        f"Resume {view.id} at the end of the change.", (f"ALTER MATERIALIZED VIEW {identifier(view.name)} RESUME",)
    )
    severity = Severity.HIGH if _is_waited_for([view], view, transition) else Severity.LOW
    return forecast(Code.CHANGE_LEAVES_SUSPENDED, severity, Cause.OPERATOR, applied, said, form)


def _what_stops_it(each: Object, applied: Applied, transition: Transition) -> tuple[str, SafeForm]:
    change, command, does = applied.change, applied.statement.command, transition.does(applied)
    order = ", before its root" if isinstance(each, Task) and each.predecessors else ""
    form = SafeForm(f"Resume {each.id} at the end of the change{order}.", (_resume(each),))
    if change.action is Action.REMOVE_PREDECESSOR and change.other:
        verb = {"ALTER": "removes", "DROP": "drops"}.get(command.verb, "replaces")
        parent = transition.after.mention(change.other)
        link = f"ALTER TASK {identifier(each.name)} ADD AFTER {identifier(change.other)}"
        return f"{verb} {parent}, the only predecessor of {each.id}, which Snowflake then suspends.", SafeForm(
            f"Give {each.id} a predecessor again with ADD AFTER, or a schedule, and resume it before its root.",
            (link, *form.statements) if _has_a_new_predecessor(applied, transition) else form.statements,
        )
    if container := _paused_container(applied):
        name = transition.after.mention(container.name)
        where = f"the schema {name}" if container.name else "the account"
        target = f"SCHEMA {identifier(container.name)}" if container.name else "ACCOUNT"
        said = f"pauses the pipes in {where}, and nothing resumes them. That includes {each.id}"
        return f"{said}, unless PIPE_EXECUTION_PAUSED is set on the pipe itself.", SafeForm(
            f"Resume the pipes in {where} at the end of the change, or pause only those that need it.",
            (f"ALTER {target} SET PIPE_EXECUTION_PAUSED = FALSE",),
        )
    if transition.role_dropped_by(applied):
        return f"{does}. Snowflake suspends a task when its owner changes, and nothing resumes it.", form
    if command.domain in CONTAINERS and command.creates:
        return f"replaces {each.id} with a clone, which starts suspended, and nothing resumes it.", form
    if isinstance(each, Task) and change.action is not Action.SUSPEND:
        return f"{does}, which leaves it suspended, and nothing resumes it.", form
    return f"{does}, and nothing resumes it.", form


def _paused_container(applied: Applied) -> Change | None:
    stated = applied.statement.command.changes
    pauses = (each for each in stated if each.action is Action.SUSPEND and each.domain is not Domain.PIPE)
    return next(pauses, None) if applied.change.domain is Domain.PIPE else None


def _has_a_new_predecessor(applied: Applied, transition: Transition) -> bool:
    """A task of the old predecessor's name is there again, so its graph is meant to go on."""
    parent = applied.change.other
    return bool(parent and applied.statement.command.verb != "ALTER" and transition.catalog.task(parent))


def _severity(deployed: Object, applied: Applied, transition: Transition) -> Severity:
    action, statement = applied.change.action, applied.statement
    is_its_own = statement.command.name == applied.change.name
    if is_its_own and statement.is_managed and statement.command.option("SUSPENDED"):
        # Its definition says so, which is no forgotten RESUME.
        return Severity.MEDIUM if _is_waited_for(_unfed(deployed, transition), deployed, transition) else Severity.LOW
    is_deliberate = action in (Action.SUSPEND, Action.REMOVE_PREDECESSOR) and not statement.command.creates
    if not is_deliberate or _paused_container(applied) or _has_a_new_predecessor(applied, transition):
        return Severity.HIGH
    return Severity.LOW if _looks_retired(deployed, applied, transition) else Severity.HIGH


def _is_suspended(each: Object) -> bool:
    return (
        bool(each.status and each.status.state == "PAUSED")
        if isinstance(each, Pipe)
        else isinstance(each, Runner) and bool(each.suspended)
    )


def runs_today(deployed: Object, transition: Transition) -> bool:
    if isinstance(deployed, Alert):
        return not deployed.suspended
    if isinstance(deployed, Task) and deployed.suspended is None:
        return deployed.name in transition.before.evidence.resumed_in_files
    return is_live(deployed, transition.before.pipeline)


def _resume(each: Object) -> str:
    if isinstance(each, Pipe):
        return f"ALTER PIPE {identifier(each.name)} SET PIPE_EXECUTION_PAUSED = FALSE"
    return f"ALTER {each.kind.noun.upper()} {identifier(each.name)} RESUME"


def _looks_retired(deployed: Object, applied: Applied, transition: Transition) -> bool:
    """It is stopped for its own sake, not for an edit, and nothing that still runs waits for its rows."""
    unfed = _unfed(deployed, transition)
    if not unfed and _written(deployed, transition):
        return True
    return not _is_for_an_edit(deployed, applied, transition) and not _is_waited_for(unfed, deployed, transition)


def _stopping(deployed: Object, transition: Transition) -> list[Object]:
    """It, and the tasks that run after it."""
    before = transition.before.pipeline
    return [before[node] for node in before.spread([(deployed, None)], before.followers)]


def _written(deployed: Object, transition: Transition) -> list[Object]:
    if isinstance(deployed, DynamicTable):
        return [deployed]
    before = transition.before.pipeline
    return [table for each in _stopping(deployed, transition) for table in before.after(each, Object)]


def _unfed(deployed: Object, transition: Transition) -> list[Object]:
    """The tables that it writes, and that stay with no other writer."""
    after, stopping = transition.after.pipeline, {each.id for each in _stopping(deployed, transition)}
    kept = (
        after.find(each.name) for each in _written(deployed, transition) if key_of(each) not in transition.catalog.gone
    )

    def is_fed(table: Object) -> bool:
        writers = (*after.before(table, Task), *after.before(table, Pipe))
        return any(one.id not in stopping and transition.will_run(one) for one in writers)

    return [table for table in kept if table and not is_fed(table)]


def _is_waited_for(unfed: list[Object], deployed: Object, transition: Transition) -> bool:
    after, stopping = transition.after.pipeline, {each.id for each in _stopping(deployed, transition)}
    waiting = (after[node] for node in after.downstream(table.id for table in unfed) if node not in stopping)
    return any(isinstance(one, Runner) and transition.will_run(one) for one in waiting)


def _is_for_an_edit(deployed: Object, applied: Applied, transition: Transition) -> bool:
    """The change alters something that it uses, even behind a stream or a view."""
    before = transition.before
    uses = (
        use
        for each in _stopping(deployed, transition)
        for use in uses_of(each, before.pipeline, before.evidence.activity)
    )
    return any(
        one.change.action not in _NO_EDITS and one.statement is not applied.statement and not _is_a_label(one)
        for use in uses
        if use.relation is not Relation.RUNS_ON
        for one in transition.changes_to(use.domain, use.name)
    )


def _is_a_label(applied: Applied) -> bool:
    return applied.statement.command.rest.word(1) in ("COMMENT", "TAG")
