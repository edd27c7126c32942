"""Reads the change that `impact` is asked about."""

from collections.abc import Iterator

from msgspec import Struct, field

from pipeline_guardian.evidence.formats.documents import NamedInput
from pipeline_guardian.evidence.formats.tool_outputs import Artifact, NotRead, Tool, tool_that_wrote
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.evidence import EvidenceError, Gap, remark
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.projects import Cadence, SqlFile
from pipeline_guardian.projects.deployment.definitions import signature_of
from pipeline_guardian.projects.file_kinds import is_a_dbt_model
from pipeline_guardian.projects.order import cadence_of, file_name_of, is_an_undo_migration
from pipeline_guardian.projects.scripts import DeployedNames, ScriptStatement, statements_of
from pipeline_guardian.projects.terraform.plans import is_a_plan, planned_by
from pipeline_guardian.sql.ddl.scripts import read_commands
from pipeline_guardian.sql.quoting import identifier

_NOT_A_CHANGE = "this is not a change. Give SQL files, or the output of `terraform show -json` for a plan."
_DBT_MODEL = Gap(
    "These are dbt models, whose SQL is only known once dbt compiles it, so they were not evaluated",
    "Give the SQL that dbt would run, from target/run.",
)
_EDITED = Gap(
    "These migrations were already merged and have been edited. Where they have run, the edits will not be applied",
    "Put the edits in a new migration.",
)
_UNDOES = remark("These undo migrations run only in a rollback, so they were left out", "Give one alone to check it.")


class Proposal(Struct):
    files: list[SqlFile] = field(default_factory=list)
    # What the same paths held before, and the files that were deleted.
    earlier: list[SqlFile] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)

    def statements(self, names: DeployedNames) -> list[ScriptStatement]:
        """A migration that has run does not run again, and DCM drops what is no longer defined."""
        now, earlier = statements_of(self.files, names), statements_of(self.earlier, names)
        has_run = set(map(_identity, filter(_runs_once, earlier)))
        created = {_subject(old) for old in earlier if old.command.creates}
        defined = {_subject(new) for new in now if new.command.creates}
        undefined = (old for old in earlier if old.command.verb == "DEFINE" and _subject(old) not in defined)
        to_run = (new._replace(is_restated=_subject(new) in created) for new in now if _identity(new) not in has_run)
        return [*(drop for definition in undefined for drop in _dropping(definition)), *to_run]

    def edited_migrations(self) -> list[str]:
        """The versioned migrations whose statements are no longer the ones that were merged."""
        now, no_names = {file.path: file for file in self.files}, DeployedNames((), (), ())

        def words_of(file: SqlFile) -> list[tuple[object, ...]]:
            return [_words(statement) for statement in statements_of([file], no_names)]

        merged = (file for file in self.earlier if file.path in now and cadence_of(file) is Cadence.VERSIONED)
        return [file.path for file in merged if words_of(file) != words_of(now[file.path])]


def _subject(statement: ScriptStatement) -> tuple[Domain | None, Name | None]:
    return statement.command.domain, statement.command.name


def _runs_once(statement: ScriptStatement) -> bool:
    return statement.cadence is Cadence.VERSIONED or statement.command.verb == "DEFINE"


def _identity(statement: ScriptStatement) -> tuple[object, ...]:
    """In a migration, a statement that makes the same changes is the same statement, however it was edited."""
    if statement.command.verb == "DEFINE":
        return _words(statement)
    return file_name_of(statement.place.file), *(statement.command.changes or _words(statement))


def _words(statement: ScriptStatement) -> tuple[object, ...]:
    return tuple(token.parts or token.text for token in statement.command.tokens.items)


def _dropping(definition: ScriptStatement) -> Iterator[ScriptStatement]:
    command = definition.command
    if command.domain and command.name:
        arguments = signature_of(command) or "" if command.domain in (Domain.PROCEDURE, Domain.FUNCTION) else ""
        for drop in read_commands(f"DROP {command.domain} {identifier(command.name)}{arguments}"):
            yield definition._replace(command=drop, by_a_tool=True)


def read_proposal(change: object) -> Proposal:
    proposal = Proposal()
    for document in change if isinstance(change, list) else [change]:
        name, value, is_incidental = document if isinstance(document, NamedInput) else NamedInput("change", document)
        if isinstance(value, NotRead):
            proposal.gaps.append(value.gap._replace(fails_gate=True))
        elif isinstance(value, dict) and tool_that_wrote(value) is Tool.TERRAFORM and is_a_plan(value):
            files, gaps = planned_by(Artifact(Tool.TERRAFORM, safe_label(name), value))
            proposal.files += files
            proposal.gaps += (gap._replace(fails_gate=True) for gap in gaps)
        elif isinstance(value, dict) and "sql_files" in value:
            _add_files(proposal, value, name)
        elif not is_incidental:
            raise EvidenceError(f"{safe_label(name)}: {_NOT_A_CHANGE}")
    forward = [file for file in proposal.files if not _undoes(file)]
    if forward:
        proposal.gaps += (_UNDOES._replace(subject=file.path) for file in proposal.files if _undoes(file))
        proposal.files = forward
    proposal.gaps += (_EDITED._replace(subject=path) for path in proposal.edited_migrations())
    return proposal


def _undoes(file: SqlFile) -> bool:
    return not file.resource and is_an_undo_migration(file.path)


def _add_files(proposal: Proposal, value: dict[str, object], name: str) -> None:
    for key, files in (("sql_files", proposal.files), ("earlier_sql_files", proposal.earlier)):
        texts = value.get(key, {})
        if not isinstance(texts, dict) or not all(isinstance(part, str) for pair in texts.items() for part in pair):
            raise EvidenceError(f"{safe_label(name)}: {key}: expected an object that maps file names to their SQL.")
        for path, text in texts.items():
            if is_a_dbt_model(text):
                proposal.gaps.append(_DBT_MODEL._replace(subject=safe_label(path)))
            else:
                files.append(SqlFile(safe_label(path), text))
