"""How a change can make a table late, short, doubled or emptied while every run succeeds."""

from pipeline_guardian.changes.candidates import CandidateChange
from pipeline_guardian.changes.faults import Shape
from pipeline_guardian.changes.mechanisms import ANY_RELATION, LEFT_ON_THE_OLD_TABLE, NOT_KNOWN, Mechanism
from pipeline_guardian.model.changes import ADDS_ROWS, CHANGES_ROWS, GIVES_SQL, REMOVES_ROWS, Action, Domain
from pipeline_guardian.model.objects import Table
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.rules.advice.causes import BY_AN_OPERATOR, BY_CODE
from pipeline_guardian.sql.ddl.versions import are_the_same

_FEWER = Shape.LATE | Shape.SHORT
_ANY = _FEWER | Shape.DOUBLED | Shape.EMPTIED
_NEW_OBJECT = (Action.CREATE, Action.REPLACE, Action.SWAP, Action.RENAME, Action.DROP)
_ASK = "Ask whoever ran that statement whether it was meant."


def _is_the_output(candidate: CandidateChange) -> bool:
    use = candidate.use
    is_the_subject = use.relation is Relation.ITSELF and isinstance(candidate.fault.subject, Table)
    return candidate.change.domain is Domain.TABLE and (is_the_subject or use.relation is Relation.WRITES)


def _is_an_input(candidate: CandidateChange) -> bool:
    return bool(candidate.use.relation & (Relation.READS | Relation.STREAMS_FROM))


def is_its_code(candidate: CandidateChange) -> bool:
    """The job, or a procedure, function or view that it runs."""
    is_the_job = candidate.use.relation is Relation.ITSELF and not _is_the_output(candidate)
    return is_the_job or candidate.change.domain in (Domain.PROCEDURE, Domain.FUNCTION, Domain.VIEW)


def _is_new_sql(candidate: CandidateChange) -> bool:
    versions = candidate.log.versions(candidate.event)
    return _is_the_output(candidate) and versions is not None and not are_the_same(*versions)


def _is_a_stream(candidate: CandidateChange) -> bool:
    return candidate.change.domain is Domain.STREAM


SILENT_MECHANISMS = (
    LEFT_ON_THE_OLD_TABLE,
    Mechanism(
        (*REMOVES_ROWS, *_NEW_OBJECT),
        ANY_RELATION,
        (),
        "The rows that it held before may be gone, and no load brings them back.",
        BY_AN_OPERATOR,
        f"{_ASK} If not, compare {{object}} with its state before the statement, while Time Travel has that.",
        fits=_is_the_output,
        gives=Shape.EMPTIED,
    ),
    Mechanism(
        (Action.EXECUTE, Action.REFRESH),
        ANY_RELATION,
        (),
        "That may have loaded rows that were loaded already.",
        BY_AN_OPERATOR,
        f"{_ASK} Count the rows that are there twice before you remove any.",
        gives=Shape.DOUBLED,
    ),
    Mechanism(
        ADDS_ROWS,
        ANY_RELATION,
        (),
        "The usual load may have brought the same rows.",
        BY_AN_OPERATOR,
        f"{_ASK} Count the rows that are there twice before you remove any.",
        fits=_is_the_output,
        gives=Shape.DOUBLED,
    ),
    Mechanism(
        (*ADDS_ROWS, Action.UPDATE, Action.OVERWRITE),
        ANY_RELATION,
        (),
        "The load reads that table. A key that is now there twice doubles every row that is joined to it.",
        BY_AN_OPERATOR,
        f"{_ASK} Look for repeated keys in {{object}}.",
        fits=_is_an_input,
        gives=Shape.DOUBLED,
    ),
    Mechanism(
        (Action.SET_SCHEDULE, Action.SET_DOWNSTREAM, Action.REMOVE_PREDECESSOR),
        ANY_RELATION,
        (),
        "That decides when the rows arrive.",
        BY_CODE,
        f"{_ASK} If not, give {{object}} its earlier setting again.",
        gives=_FEWER,
        may_give=Shape.DOUBLED,
    ),
    Mechanism(
        (Action.SUSPEND,),
        ANY_RELATION,
        (),
        "No rows get past it while that lasts.",
        BY_AN_OPERATOR,
        "Ask whoever stopped {object} whether the reason still holds.",
        may_give=_FEWER,
    ),
    Mechanism(
        (Action.CONSUME, Action.CREATE, Action.REPLACE),
        ANY_RELATION,
        (),
        "That moved its offset past the rows that the load had not yet read.",
        BY_AN_OPERATOR,
        f"{_ASK} The rows that were passed over are still in the source of {{object}}.",
        fits=_is_a_stream,
        gives=_FEWER,
        may_give=Shape.DOUBLED,
    ),
    Mechanism(
        GIVES_SQL,
        ANY_RELATION,
        (),
        "The load has run the new code since then.",
        BY_CODE,
        "Compare {object} with its earlier version, and correct it or roll it back.",
        fits=is_its_code,
        gives=_FEWER,
        may_give=_ANY,
    ),
    Mechanism(
        (*GIVES_SQL, Action.RESUME),
        Relation.SHARES_WITH,
        (),
        "It may now write rows that another job writes too, or take rows from the stream that another job reads.",
        BY_CODE,
        "Ask whether {object} is meant to run, and check which table it writes and which stream it consumes.",
        gives=Shape.DOUBLED,
        may_give=_ANY,
    ),
    Mechanism(
        (*GIVES_SQL, *CHANGES_ROWS),
        ANY_RELATION,
        (),
        "It is not the statement that used to fill {object}.",
        BY_CODE,
        "Compare the SQL that fills {object} with its earlier version, and correct it or roll it back.",
        fits=_is_new_sql,
        gives=_FEWER,
        may_give=_ANY,
    ),
    Mechanism(
        (*GIVES_SQL, Action.SET_URL, Action.SET_FORMAT),
        Relation.LOADS_WITH,
        (),
        "That decides which files are loaded, and how they are read.",
        BY_CODE,
        "Compare the settings of {object} with the files that arrive, and put back the one that changed.",
        gives=_FEWER,
        may_give=Shape.DOUBLED,
    ),
    Mechanism(
        (Action.SET_POLICY,),
        ANY_RELATION,
        (),
        "A policy can hide rows from the load, or mask a column that it joins or filters on.",
        BY_CODE,
        "Check what the role of the load can see in {object}.",
        fits=_is_an_input,
        gives=_FEWER,
        may_give=Shape.EMPTIED,
    ),
    Mechanism(
        (*_NEW_OBJECT, Action.REDEFINE, Action.UPDATE, *REMOVES_ROWS),
        ANY_RELATION,
        (),
        "The load reads that table, and a join or a filter may no longer find the rows that it did.",
        BY_AN_OPERATOR,
        f"{_ASK} Compare {{object}} with its state before the statement.",
        fits=_is_an_input,
        gives=_FEWER,
        may_give=_ANY,
    ),
    Mechanism(
        (*_NEW_OBJECT, Action.REDEFINE, *CHANGES_ROWS),
        ANY_RELATION,
        (),
        "A load that goes by what its tables already hold may now pick other rows.",
        BY_AN_OPERATOR,
        f"{_ASK} Compare {{object}} with its state before the statement.",
        fits=lambda candidate: _is_an_input(candidate) or _is_the_output(candidate),
        may_give=_ANY,
    ),
)


def silent_mechanisms(shape: Shape) -> list[Mechanism]:
    """Those that usually give this shape, then those that may, and then one that fits any statement."""
    usual = [row for row in SILENT_MECHANISMS if shape & row.gives]
    return [*usual, *(row for row in SILENT_MECHANISMS if shape & row.may_give and row not in usual), NOT_KNOWN]
