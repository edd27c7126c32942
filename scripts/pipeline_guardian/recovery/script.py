"""Prints a plan: one step for the runbook, or one incident's whole fix as a script to run."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from pipeline_guardian.evidence.privacy.labels import one_line
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import readable
from pipeline_guardian.recovery.blocks import Block, Line, execute_immediate, takes_variables
from pipeline_guardian.recovery.context import ComparisonQuery
from pipeline_guardian.recovery.operations import DynamicSql, Operation, Set, Stop, Tell
from pipeline_guardian.recovery.plan import PlannedStep
from pipeline_guardian.recovery.variables import Variable, Variables
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase
from pipeline_guardian.sql.quoting import QUOTED, identifier

_WIDTH = 116
_WORD = regex(rf"(?:{QUOTED}|[^ ])+")
_OPENS_A_CLAUSE = ("FROM", "WHERE", "USING", "WHEN", "UNION", "QUALIFY", "LEFT", "HAVING", "->>")
_TO_THE_OWN_ROLE = DynamicSql('USE ROLE "', "own_role", '"')


def statements_of(planned: PlannedStep) -> str:
    """Plain statements where those will do, and otherwise a block. Each stands on one line."""
    variables, operations = planned.variables, _with_its_role(planned)
    plain = [operation for operation in operations if isinstance(operation, str)]
    if len(plain) == len(operations):
        return "\n".join(f"{variables.with_placeholders(statement)};" for statement in plain)
    block = Block(variables, lambda sql: sql if takes_variables(sql) else variables.with_placeholders(sql))
    block.add(operations)
    settings = (f"SET {name} = {variable.placeholder};" for name, variable in block.needs.items())
    return "\n".join([*settings, execute_immediate("\n".join("  " * depth + text for depth, text in block.lines()))])


def _with_its_role(planned: PlannedStep) -> list[Operation]:
    role, operations = planned.text.role, list(planned.text.operations)
    use = f"USE ROLE {identifier(role)}" if isinstance(role, tuple) else None
    return [use, *operations] if use and not str(operations[0]).startswith("USE ROLE ") else operations


def fix_script(steps: Sequence[PlannedStep], title: str, facts: Facts) -> str:
    """Of one incident's steps, in their order."""
    variables = steps[0].variables
    numbered = list(enumerate((step for step in steps if step.is_essential), 1))
    runnable = {number for number, step in numbered if _can_be_run(step)}
    comparisons = [comparison for step in steps for comparison in step.text.comparisons]
    as_of = f", as of {readable(facts.now)}" if facts.now else ""
    opening = [*_comment(f"The fix for incident {steps[0].incident.id}{as_of}: {title}"), "--"]
    if not runnable:
        opening += _comment("No step of it can be scripted, so this changes nothing. Do these by hand:")
        return "\n".join([*opening, *_listed(numbered, runnable, facts), *_closing(comparisons, variables), ""])
    changes = Block(variables, variables.with_known_values)
    _add_the_steps(changes, numbered, runnable, variables)
    asked = [name for name, variable in changes.needs.items() if variable.default is None]
    block = Block(variables, variables.with_known_values)
    block.add([Stop("not_approved", "$approved <> 'yes'", "Nothing was changed. Set approved to yes, at the top.")])
    for name in asked:
        block.add([Stop("not_set", f"${name} IS NULL", f"Nothing was changed. Set {name}, at the top.")])
    _add_the_steps(block, numbered, runnable, variables)
    parts = [*opening, *_instructions(steps, bool(comparisons)), "SET approved = 'no';"]
    parts += (line for variable in block.needs.values() for line in _setting(variable))
    parts += ["", *_comment("The steps:"), *_listed(numbered, runnable, facts)]
    parts += ["", execute_immediate(_wrapped(block.lines()))]
    return "\n".join([*parts, *_closing(comparisons, variables), ""])


def _can_be_run(step: PlannedStep) -> bool:
    """The safe form of a change belongs in its file."""
    is_live = step.finding.subject.deployed and not step.finding.signal.safe_form
    return bool(step.text.operations) and not step.held and is_live


def _add_the_steps(
    block: Block, steps: list[tuple[int, PlannedStep]], runnable: set[int], variables: Variables
) -> None:
    roles = [isinstance(step.text.role, tuple) for number, step in steps if number in runnable]
    goes_back = any(roles) and not all(roles[roles.index(True) :])
    if goes_back:
        block.add([Set("own_role", "VARCHAR", """REPLACE(CURRENT_ROLE(), '"', '""')""")])
    for number, step in steps:
        is_waited_for = step.text.needs_a_person and step.text.holds and max(runnable) > number
        if number in runnable or is_waited_for:
            block.comment(f"{number}. {step.action}")
        if number in runnable:
            block.add([_TO_THE_OWN_ROLE] if goes_back and not isinstance(step.text.role, tuple) else [])
            block.add(_with_its_role(step))
        if is_waited_for:
            name = f"step_{number}_is_done"
            done = variables.option(name, f"yes, once you have done step {number} by hand", "'no'")
            message = (
                f"The steps before step {number} are done. Do that by hand, set {name} to yes, and run this again."
            )
            block.add([Stop("step_is_manual", f"{done} <> 'yes'", message)])
    block.add([Tell("Run it again at any time: it repeats nothing.")])


def _instructions(steps: Sequence[PlannedStep], compares: bool) -> Iterator[str]:
    held = dict.fromkeys(root.id for step in steps if step.text.operations for root in step.text.holds)
    yield from _comment(
        "As printed, this changes nothing. Read it, and approve it by changing 'no' to 'yes' below. Run it whole, in a"
        " worksheet or with: snow sql --enable-templating NONE --format json -f FILE"
    )
    stays = f" Until it has run to its end, {', '.join(held)} may stay suspended." if held else ""
    yield from _comment(f"If it stops, do what its message says, and run it again. That is always safe.{stays}")
    if compares:
        yield from _comment("Save its last result, and give that to `pipeline-guardian verify` with newer evidence.")


def _setting(variable: Variable) -> Iterator[str]:
    about = variable.about
    if variable.follows is not None:
        about = f"the {about.split()[1]} at or after {variable.follows} in the original SQL"
    form = ", written as SQL inside a string" if variable.is_sql else ""
    yield from ("", *_comment(f"{'You may change this' if variable.default else 'Set this'} to {about}{form}."))
    yield from [f"-- This shows it: {one_line(variable.shown_by)};"] if variable.shown_by else ()
    yield f"SET {variable.name} = {variable.default or 'NULL'};"


def _listed(steps: list[tuple[int, PlannedStep]], runnable: set[int], facts: Facts) -> Iterator[str]:
    for number, step in steps:
        by_hand = "" if number in runnable else "By hand: "
        yield from _comment(f"{number}. {by_hand}{step.action}", "   ")
        if step.step.phase >= Phase.CHANGE and number in runnable:
            yield from _comment(f"   Stop if: {step.step.stop_if}", "   ")
        elif step.step.phase <= Phase.CHECK:
            yield f"--    {one_line(step.query(facts))};"


def _closing(comparisons: Iterable[ComparisonQuery], variables: Variables) -> Iterator[str]:
    for comparison in comparisons:
        who = f" Run it as {comparison.role}." if comparison.role else ""
        about = f"This compares {comparison.table.id} with its source. differing_rows must be 0.{who}"
        yield from ("", *_comment(about))
        plain = list(takewhile(lambda operation: isinstance(operation, str), comparison.setup))
        yield from (f"{statement};" for statement in plain)
        if rest := comparison.setup[len(plain) :]:
            setup = Block(variables)
            setup.add(rest)
            yield execute_immediate(_wrapped(setup.lines()))
        yield _wrapped([Line(0, f"{_only_if_set(variables.with_known_values(comparison.sql), variables)};")])


def _only_if_set(query: str, variables: Variables) -> str:
    """A NULL in a filter would leave no rows to differ, which must not pass for proof."""
    are_set = " AND ".join(f"${variable.name} IS NOT NULL" for variable in variables.used_in(query))
    return f"{query} HAVING {are_set}" if are_set else query


def _comment(text: str, indent: str = "") -> list[str]:
    opening = text[: len(text) - len(text.lstrip())]
    return textwrap.wrap(
        one_line(text),
        _WIDTH,
        initial_indent=f"-- {opening}",
        subsequent_indent=f"-- {indent}",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _wrapped(lines: Iterable[Line]) -> str:
    return "\n".join(row for line in lines for row in _rows(line))


def _rows(line: Line) -> Iterator[str]:
    """It breaks only at a space outside quotes, and indents only after a break of its own."""
    indent = "  " * line.depth
    if line.text.startswith("--"):
        yield from (indent + row for row in _comment(line.text[3:], "   "))
        return
    row = indent
    is_long = len(indent + line.text) > _WIDTH
    for word in _WORD.findall(line.text):
        opens_a_clause = word in _OPENS_A_CLAUSE and not row.endswith("DISTINCT ")
        is_full = len(row) + len(word) > _WIDTH or (opens_a_clause and len(row) > _WIDTH / 2)
        if is_long and is_full and row.strip():
            yield row.rstrip(" ")
            row = indent + "    "
        row += f"{word} "
    yield row.rstrip(" ")
