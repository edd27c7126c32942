"""Runs each statement of a script, follows its calls, and notes those whose effect cannot be told."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from enum import Enum, auto

from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import Name, parse_name, qualify
from pipeline_guardian.model.objects import Procedure
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.projects import Cadence, Place
from pipeline_guardian.model.records import replace
from pipeline_guardian.projects.deployment import Deployment
from pipeline_guardian.projects.scripts import DeployedNames, Placed
from pipeline_guardian.sql.commands import Command
from pipeline_guardian.sql.ddl import read_commands
from pipeline_guardian.sql.procedures import arguments_of, scan_procedure
from pipeline_guardian.sql.tokens import HOLE, Type
from pipeline_guardian.sql.verbs import Reader

_CHANGES_NO_DEFINITION = (
    *(
        "SELECT",
        "WITH",
        "INSERT",
        "MERGE",
        "UPDATE",
        "DELETE",
        "TRUNCATE",
        "COPY",
        "SHOW",
        "DESC",
        "DESCRIBE",
        "EXPLAIN",
    ),
    *("BEGIN", "START", "COMMIT", "ROLLBACK", "UNSET", "PUT", "GET", "LIST", "LS", "REMOVE", "RM", "COMMENT", "("),
    *("END", "RETURN", "RAISE", "OPEN", "CLOSE", "FETCH", "BREAK", "CONTINUE", "NULL", "UNTIL"),
)
# Of a kind that no pipeline uses, such as a user or a tag.
_OF_ANOTHER_KIND = ("CREATE", "DEFINE", "ALTER", "DROP", "UNDROP", "GRANT", "REVOKE", "ATTACH")
_KIND_WORDS = ("TABLE", "VIEW", "STREAM", "TASK", "PIPE", "DYNAMIC", "STAGE", "PROCEDURE", "SCHEMA", "REPLACE")
_BEFORE_A_KIND = ("OR", "REPLACE", "ALTER", "TRANSIENT", "TEMPORARY", "TEMP", "SECURE", "DYNAMIC")
_PIPELINE_KINDS = (Domain.TASK, Domain.STREAM, Domain.PIPE, Domain.DYNAMIC_TABLE)
_MAY_SET_UP = regex(r"\bCREATE\s[\w\s]{0,30}?(?:TASK|STREAM|PIPE|DYNAMIC)\s", re.IGNORECASE)
_TYPES = (
    *(
        "VARCHAR",
        "STRING",
        "TEXT",
        "NUMBER",
        "INT",
        "INTEGER",
        "FLOAT",
        "BOOLEAN",
        "DATE",
        "VARIANT",
        "OBJECT",
        "ARRAY",
    ),
    *("TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ", "TIMESTAMP_TZ", "RESULTSET", "CURSOR", "EXCEPTION"),
)
_DEEPEST = 8
# Calls can multiply the text to read. Past this much, the rest are not followed.
_MOST_CHARACTERS = 20_000_000


class Unknown(Enum):
    """Why a statement's effect cannot be told."""

    TEMPLATED = auto()
    AMBIGUOUS = auto()
    BUILT_AT_RUN_TIME = auto()
    RUNS_A_FILE = auto()
    HIDDEN_PROCEDURE = auto()
    NOT_SQL = auto()
    UNCLOSED = auto()


class Run:
    def __init__(self, deployment: Deployment, names: DeployedNames) -> None:
        self._deployment, self._catalog, self._names = deployment, deployment.catalog, names
        self.unknown: list[tuple[Unknown, Placed]] = []
        # The statements that only read or write rows.
        self.queries: list[tuple[int, Placed]] = []
        self._called: set[Name] = set()
        self._characters_left = _MOST_CHARACTERS

    def of(self, statements: Iterable[Placed], depth: int = 0) -> "Run":
        for statement in statements:
            command = statement.command
            if why := self._what_hides(command):
                self.unknown.append((why, statement))
            elif root := _enabled_graph(command):
                self._deployment.resume_with_descendants(root, statement)
            elif command.verb == "CALL":
                self._call(statement, depth)
            elif command.changes:
                self._deployment.run(statement)
            elif command.verb in _CHANGES_NO_DEFINITION:
                self.queries.append((len(self._catalog.log), statement))
        return self

    def uncalled_set_up_procedures(self) -> None:
        """A deployment tool may call one. What it creates counts unless a script creates it too."""
        for procedure in list(self._catalog.all_procedures()):
            made = self._catalog.made.get((Domain.PROCEDURE, procedure.name))
            if made is None or procedure.name in self._called or not _MAY_SET_UP.search(procedure.code or ""):
                continue
            for each in self._body(procedure, {}, made.statement._replace(cadence=Cadence.ONE_OFF)):
                domain, name = each.command.domain, each.command.name or ()
                if (
                    each.command.creates
                    and domain in _PIPELINE_KINDS
                    and (domain.namespace, name) not in self._catalog.objects
                ):
                    self.of([each])

    def _what_hides(self, command: Command) -> Unknown | None:
        tokens = command.tokens
        if command.is_unclosed:
            return Unknown.UNCLOSED
        if command.domain:
            if command.name is None or _alters_something_templated(command):
                return Unknown.TEMPLATED
            return Unknown.AMBIGUOUS if len(self._names.fitting(command.name, command.domain)) > 1 else None
        if command.verb == "EXECUTE":
            return Unknown.RUNS_A_FILE if tokens.word(1) in ("IMMEDIATE", "DCM") else None
        if HOLE in tokens[0].text or (command.verb in _OF_ANOTHER_KIND and HOLE in tokens[1].text):
            return Unknown.BUILT_AT_RUN_TIME
        if command.verb == "REVOKE" and any(HOLE in token.text for token in tokens.items):
            return Unknown.TEMPLATED
        if command.verb == "WITH" and tokens.word(3) == "PROCEDURE":
            return Unknown.HIDDEN_PROCEDURE
        declares_a_variable = len(tokens) > 1 and tokens.word(1) in _TYPES
        is_known = command.verb in (*_CHANGES_NO_DEFINITION, *_OF_ANOTHER_KIND, "CALL") or declares_a_variable
        return None if is_known and not _misspells_its_kind(command) else Unknown.NOT_SQL

    def _call(self, statement: Placed, depth: int) -> None:
        command = statement.command
        read = Reader(command.tokens, command.scope, lambda _: HOLE).statement()
        self.unknown += [(Unknown.BUILT_AT_RUN_TIME, statement)] if read.unknowns else []
        for call in read.calls:
            overloads = self._catalog.procedures.get(self._names.complete(call.name, Domain.PROCEDURE), [])
            fitting = [each for each in overloads if each.arguments is None or call.arguments in each.arguments]
            size = len(fitting[0].code or "") if len(fitting) == 1 else 0
            self._characters_left -= size + 100
            if not size or depth >= _DEEPEST or self._characters_left < 0:
                self.unknown.append((Unknown.HIDDEN_PROCEDURE, statement))
            else:
                self._called.add(fitting[0].name)
                self.of(self._body(fitting[0], arguments_of(fitting[0], read.literals), statement), depth + 1)

    def _body(self, procedure: Procedure, arguments: dict[str, str], caller: Placed) -> Iterator[Placed]:
        """Each statement stands at its own line where a file defines the procedure, and otherwise at the call."""
        made, scope = self._catalog.made.get((Domain.PROCEDURE, procedure.name)), procedure.name[:-1]
        defined = made.statement if made and made.statement.command.body == procedure.code else None
        first_line = defined.command.body_line if defined else 1
        if procedure.language == "SQL":
            commands = list(read_commands(procedure.code or "", scope, first_line=first_line, arguments=arguments))
        else:
            commands = [
                command
                for each in scan_procedure(procedure.code or "", procedure.language, scope, arguments)
                if not each.in_handler
                for command in read_commands(
                    each.source or (HOLE if each.unknowns else ""),
                    scope,
                    first_line=first_line + (each.lines[-1][0] - 1 if each.lines else 0),
                )
            ]
        for command in commands:
            is_in_a_file = defined and not defined.place.resource
            place = Place(defined.place.file, command.line) if defined and is_in_a_file else caller.place
            yield Placed(replace(command, role=caller.command.role), place, caller.cadence)


def _alters_something_templated(command: Command) -> bool:
    """Such as the column that it drops. A new column or a setting's value breaks no reader."""
    tokens = command.tokens
    holes = (index for index, token in enumerate(tokens.items) if HOLE in token.text and token.type is not Type.STRING)
    is_of_a_table = command.verb == "ALTER" and command.domain is not None and command.domain.namespace is Domain.TABLE
    return is_of_a_table and any(tokens.word(index - 1) != "=" for index in holes) and tokens.find(0, "ADD") is None


def _misspells_its_kind(command: Command) -> bool:
    """As in CREATE TAKS. No list of Snowflake's other kinds stays whole, so this looks for a near miss of ours."""
    word = next((word for word in map(command.tokens.word, range(1, 6)) if word not in _BEFORE_A_KIND), "")
    alike = [kind for kind in _KIND_WORDS if abs(len(kind) - len(word)) <= 1 and kind != word]
    return command.verb in ("CREATE", "ALTER", "DROP") and bool(get_close_matches(word, alike, cutoff=0.75))


def _enabled_graph(command: Command) -> Name | None:
    """The root whose whole graph SYSTEM$TASK_DEPENDENTS_ENABLE resumes."""
    tokens = command.tokens
    is_that_call = command.verb in ("SELECT", "CALL") and tokens.word(1) == "SYSTEM$TASK_DEPENDENTS_ENABLE"
    name = parse_name(tokens[3].text) if is_that_call else None
    return name and qualify(name, command.scope)
