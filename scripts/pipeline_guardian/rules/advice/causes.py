"""For each cause: what it means, who can fix it, what to look at, and what to change."""

from typing import NamedTuple

from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.failures import Cause, LoadFault, Sign
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.objects import Loaded, Pipe
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.hints import hint_for
from pipeline_guardian.rules.engine.rule import ObjectQuery
from pipeline_guardian.rules.signals.loads import MISPLACED_VALUES

BY_CODE, BY_A_GRANT, BY_CLOUD_SETTINGS = "a code change", "a grant", "cloud configuration"
BY_THE_PRODUCER, BY_SUPPORT, BY_AN_OPERATOR = "the data's producer", "Snowflake support", "an operator"


class Remedy(NamedTuple):
    fixed_by: str
    # {name} stands for the object.
    change: str
    query: ObjectQuery = queries.history
    # The error's own message chose these words, so they still hold once a change is blamed.
    is_exact: bool = False
    # No statement goes with it: a GRANT or an UNDROP would mend the wrong thing.
    is_only_words: bool = False
    # What an error of this cause means, in a sentence.
    meaning: str | None = None


def how_to_keep(domain: Domain) -> str:
    """How to change an object without replacing it."""
    if domain is Domain.TABLE:
        return "use ALTER, TRUNCATE or INSERT OVERWRITE"
    return "use CREATE OR ALTER" if domain is Domain.DYNAMIC_TABLE else f"leave the {domain} as it is unless it changes"


def how_to_rebuild(domain: Domain) -> str:
    """How to make an object anew with no moment in which its name is missing."""
    kind = domain.upper()
    if domain is Domain.TABLE:
        return "use CREATE OR REPLACE TABLE with COPY GRANTS, INSERT OVERWRITE, or ALTER TABLE ... SWAP WITH"
    if domain in (Domain.SCHEMA, Domain.DATABASE):
        return f"build the new one beside it, and then use ALTER {kind} ... SWAP WITH"
    if domain in (Domain.VIEW, Domain.DYNAMIC_TABLE, Domain.PROCEDURE, Domain.FUNCTION):
        return f"use CREATE OR REPLACE {kind} with COPY GRANTS"
    return f"keep it with CREATE {kind} IF NOT EXISTS, and use CREATE OR REPLACE only when it must be made anew"


REMEDIES = {
    Cause.MISSING_OR_UNAUTHORIZED: Remedy(
        BY_A_GRANT,
        "If the object in the error exists, grant the owner of {name} access to it. If not, restore it or correct the"
        " name.",
        queries.owner_grants,
        meaning="Something that it uses does not exist, or its owner may not use it.",
    ),
    Cause.PRIVILEGE: Remedy(
        BY_A_GRANT,
        "Grant the owner of {name} the privilege in the error.",
        queries.owner_grants,
        meaning="Its owner lacks a privilege.",
    ),
    Cause.SCHEMA_CHANGE: Remedy(
        BY_CODE,
        "Change {name} or its target to match the source's new columns, or have that change undone.",
        queries.ddl,
        meaning="The columns that it finds are not the ones that it expects.",
    ),
    Cause.SOURCE_REPLACED: Remedy(
        BY_CODE,
        "Stop the job that replaces the source of {name} from replacing it.",
        meaning="A table that it reads changes from was dropped or replaced.",
    ),
    Cause.STREAM_STALE: Remedy(
        BY_AN_OPERATOR,
        "Create the stream again, and backfill the rows that it lost. No rerun can succeed.",
        meaning="A stream that it reads is stale.",
    ),
    Cause.CHANGE_TRACKING: Remedy(
        BY_AN_OPERATOR,
        "Turn change tracking on for the source of {name}. Recreate it if it still cannot refresh.",
        meaning="Change tracking is off on one of its sources, or was for a while.",
    ),
    Cause.RETENTION_EXPIRED: Remedy(
        BY_AN_OPERATOR,
        "Recreate {name}, since the history that it needs is gone, and raise its source's retention.",
        meaning="The history that it needs has left Time Travel.",
    ),
    Cause.NOT_INCREMENTAL: Remedy(
        BY_CODE,
        "Remove the construct or policy in the error, or recreate {name} with REFRESH_MODE = FULL.",
        queries.ddl,
        meaning="It can no longer refresh incrementally.",
    ),
    Cause.TIMEOUT: Remedy(
        BY_CODE,
        "Find what grew in the query profile of {name}. Cut that work, use a larger warehouse, or raise the timeout.",
        meaning="It runs into a timeout.",
    ),
    Cause.SLOW_REFRESH: Remedy(
        BY_CODE, "Make the refresh of {name} cheaper, give it a larger warehouse, or loosen its target lag."
    ),
    Cause.QUEUED: Remedy(
        BY_AN_OPERATOR,
        "Move {name} to a quieter warehouse, or add a cluster.",
        queries.warehouse,
        meaning="It waits too long in its warehouse's queue.",
    ),
    Cause.WAREHOUSE: Remedy(
        BY_A_GRANT,
        "Give {name} a warehouse that exists, can resume, and that its owner has USAGE on.",
        queries.warehouse,
        meaning="Its warehouse is missing, stopped or too small.",
    ),
    Cause.QUOTA: Remedy(
        BY_AN_OPERATOR,
        "Find what used the credits, then have the resource monitor raised.",
        queries.resource_monitors,
        meaning="A quota is used up.",
    ),
    Cause.LOCK: Remedy(
        BY_AN_OPERATOR,
        "Have the transaction that blocks {name} ended, and run the two at different times.",
        queries.locks,
        meaning="Another transaction holds a lock that it needs.",
    ),
    Cause.DATA_FORMAT: Remedy(
        BY_THE_PRODUCER,
        "Have the bad values corrected, or change {name} to set such rows aside in another table.",
        meaning="A value in its input cannot be converted, or breaks a calculation.",
    ),
    Cause.CONSTRAINT: Remedy(
        BY_THE_PRODUCER,
        "Correct the rows that the table refuses, or change {name} to fill or filter them.",
        meaning="It meets a NULL or a duplicate key that is not allowed.",
    ),
    Cause.SQL_ERROR: Remedy(
        BY_CODE,
        "Correct the statement of {name} that the error points to.",
        queries.ddl,
        meaning="Snowflake rejects one of its statements.",
    ),
    Cause.USER_CODE: Remedy(
        BY_CODE,
        "Correct the procedure or function that {name} calls. If it raised the error on purpose, correct what it"
        " objected to.",
        queries.ddl,
        meaning="Its procedure or function raises an error.",
    ),
    Cause.STAGE_ACCESS: Remedy(
        BY_CLOUD_SETTINGS,
        "Restore the stage's access to its bucket: the cloud role, its trust policy and external id, or the keys.",
        queries.stage,
        meaning="Snowflake cannot reach the files on its stage.",
    ),
    Cause.STAGE_CHANGED: Remedy(
        BY_AN_OPERATOR,
        "Check that the stage and its integration are right, and then recreate {name}. Its grants must be given again.",
        queries.stage,
        meaning="Its stage or integration was dropped or altered.",
    ),
    Cause.FILE_MISSING: Remedy(
        BY_THE_PRODUCER,
        "Have the files put back, and kept until they are loaded.",
        queries.stage,
        meaning="Files were gone by the time it tried to load them.",
    ),
    Cause.NOT_RECEIVED: Remedy(
        BY_CLOUD_SETTINGS,
        "Restore the bucket's event notification, or the SNS subscription, to the notification_channel of {name}.",
        queries.show,
    ),
    Cause.PATH_MISMATCH: Remedy(
        BY_CLOUD_SETTINGS,
        "Make the files' path and the bucket's notification match the stage URL, FROM path and PATTERN of {name}.",
        queries.stage,
    ),
    Cause.UPSTREAM: Remedy(
        BY_AN_OPERATOR,
        "Fix what is upstream. No change to {name} is needed.",
        meaning="One of its inputs failed first.",
    ),
    Cause.INTERNAL: Remedy(
        BY_SUPPORT,
        "If it repeats, open a support case with the query id and the incident number.",
        meaning="The error is inside Snowflake.",
    ),
    Cause.OPERATOR: Remedy(
        BY_AN_OPERATOR, "Ask whoever stopped {name} whether the reason still holds.", meaning="Somebody cancelled it."
    ),
    Cause.AUTO_SUSPENDED: Remedy(BY_AN_OPERATOR, "Fix the failures that suspended {name}, or it will suspend again."),
    Cause.NEVER_RESUMED: Remedy(BY_AN_OPERATOR, "Make the deployment resume {name}: children first, then the root."),
    Cause.OWNERSHIP_CHANGED: Remedy(
        BY_A_GRANT, "Give the new owner of {name} EXECUTE TASK, its warehouse and its data.", queries.owner_grants
    ),
    Cause.GRAPH_CUT: Remedy(BY_CODE, "Give {name} its predecessor again, with ALTER TASK ... ADD AFTER.", queries.show),
    Cause.CLONED: Remedy(
        BY_AN_OPERATOR,
        "Leave {name} stopped unless its definition names the clone's own tables.",
        queries.ddl,
        meaning="It is in a clone, where pipes start stopped.",
    ),
    Cause.UNKNOWN: Remedy(BY_AN_OPERATOR, "Find the cause in the history of {name} before changing anything."),
}
# Errors whose fix is more exact than that of their cause.
_BY_SIGN = {
    Sign.INTEGRATION_UNLINKED: Remedy(
        BY_AN_OPERATOR,
        "Set the storage integration on the stage again, since it was recreated. No pipe needs to be recreated.",
        queries.stage,
    ),
    Sign.CANCELLED: Remedy(
        BY_AN_OPERATOR,
        "Find what cancelled {name}: a warehouse that suspended, a shortage of resources, or an administrator.",
        queries.warehouse,
    ),
    Sign.DUPLICATE_ROWS: Remedy(
        BY_CODE,
        "Deduplicate the MERGE's source in {name}: keep one row for each key, with QUALIFY ROW_NUMBER(). From a stream,"
        " leave out the DELETE half of each update.",
    ),
}
_OUT_OF_ORDER = Remedy(
    BY_THE_PRODUCER,
    "Compare the column order of a refused file with the one that {name} expects. Have the files sent again in that"
    " order, or change the COPY to match them.",
    queries.ddl,
)
_BY_LOAD_FAULT = {
    **dict.fromkeys(MISPLACED_VALUES, _OUT_OF_ORDER),
    LoadFault.HEADER_READ_AS_DATA: Remedy(
        BY_CODE, "Set SKIP_HEADER = 1 in the file format that {name} loads with. The files need no change.", queries.ddl
    ),
    LoadFault.WRONG_DELIMITER: Remedy(
        BY_CODE, "Set FIELD_DELIMITER in the file format of {name} to the character that the files use.", queries.ddl
    ),
    LoadFault.OTHER_KIND_OF_FILE: Remedy(
        BY_CODE,
        "Add a PATTERN, or narrow the path, so that {name} takes only its own type of file. If these files are"
        " wanted, load them with a file format of their TYPE.",
        queries.ddl,
    ),
    LoadFault.EVERY_ROW_REJECTED: Remedy(
        BY_CODE,
        "Compare one file with the file format of {name}: its delimiter, quoting, date formats and column order. Change"
        " the format, unless the files changed by mistake.",
        queries.ddl,
    ),
    LoadFault.A_FEW_BAD_ROWS: Remedy(
        BY_THE_PRODUCER,
        "Have the bad rows corrected. ON_ERROR decides whether they cost the whole file: CONTINUE loads the rest,"
        " and then someone must read the rejected rows.",
    ),
}
_CANNOT_COMPILE = Remedy(
    BY_A_GRANT,
    "Check that the owner of {name} has USAGE on its stage and file format, and SELECT and INSERT on its table, and"
    " that the COPY still fits the table's columns.",
    queries.owner_grants,
)


def remedy_for(finding: Finding) -> Remedy:
    """What the finding alone calls for. A change that fits it may say more."""
    remedy = _usual_remedy(finding)
    loads_files = isinstance(finding.subject, Loaded) or finding.signal.file is not None
    hint = hint_for(finding.signal.failure, loads_files=loads_files) if finding.signal.failure else None
    is_settled = finding.signal.load_fault not in (None, LoadFault.EVERY_ROW_REJECTED, LoadFault.A_FEW_BAD_ROWS)
    if hint and not is_settled and finding.signal.cause is not Cause.UPSTREAM:
        fixed_by = BY_AN_OPERATOR if remedy.fixed_by == BY_SUPPORT else remedy.fixed_by
        remedy = remedy._replace(change=hint, fixed_by=fixed_by, is_exact=True)
    return remedy._replace(change=remedy.change.replace("{name}", finding.subject.id))


def _usual_remedy(finding: Finding) -> Remedy:
    signal, subject = finding.signal, finding.subject
    if signal.load_fault:
        return _BY_LOAD_FAULT[signal.load_fault]
    failure = signal.failure
    exact = _BY_SIGN.get(failure.sign) if failure and failure.sign and failure.cause is signal.cause else None
    remedy = exact or REMEDIES[signal.cause]
    if signal.cause is not Cause.UNKNOWN:
        return remedy
    if isinstance(subject, Pipe) and subject.status and subject.status.state == "STALLED_COMPILATION_ERROR":
        return _CANNOT_COMPILE
    if Trait.RUNS_LONG in finding.traits:
        return remedy._replace(change="Cut the work that grew in {name}, or give it a larger warehouse.")
    return remedy._replace(fixed_by=BY_THE_PRODUCER) if Trait.SOURCE_WENT_QUIET in finding.traits else remedy
