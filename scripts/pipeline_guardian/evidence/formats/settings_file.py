"""The settings as they are written. Each description completes "expected ..." in an error message."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

Text = Annotated[str, Meta(description="text", pattern=r"\S")]
Time = Annotated[str, Meta(description="a time such as 2026-03-10T09:00:00Z")]
Duration = Annotated[str, Meta(description='a duration in quotes, such as "2h"')]
Share = Annotated[float, Meta(description="a share from 0 to 1", ge=0, le=1)]
PartShare = Annotated[float, Meta(description="a share between 0 and 1", gt=0, lt=1)]
LagShare = Annotated[float, Meta(description="a share of the target, such as 0.2", ge=0)]
CodeName = Annotated[str, Meta(description="a finding code, such as TASK_SUSPENDED", pattern="^[A-Z_]+$")]
Zone = Annotated[str, Meta(description="a zone such as America/Los_Angeles")]
# A routing key has no underscore, so one that is pasted here is refused, and never printed as a variable's name.
Variable = Annotated[
    str,
    Meta(
        description="the name of an environment variable, such as SLACK_URL_FINANCE", pattern=r"^[A-Z0-9]*_[A-Z0-9_]*$"
    ),
]
DatasetName = Annotated[str, Meta(description="a dataset's name")]


class GivenObject(Struct, forbid_unknown_fields=True):
    owner: Text | UnsetType = UNSET
    freshness: Duration | UnsetType = UNSET
    key: Annotated[tuple[Text, ...], Meta(description="a list of columns")] = ()
    time_column: Text | UnsetType = UNSET
    written_at_column: Text | UnsetType = UNSET
    keeps_every_row: bool | UnsetType = UNSET
    control_column: Text | UnsetType = UNSET
    tolerance: Share | UnsetType = UNSET
    idempotent: bool | UnsetType = UNSET


class GivenEdge(Struct, forbid_unknown_fields=True):
    source: Text = field(name="from")
    target: Text = field(name="to")


class GivenBackfill(Struct, forbid_unknown_fields=True):
    object: Text
    start: Time
    end: Time
    reason: Text | UnsetType = UNSET


class GivenMute(Struct, forbid_unknown_fields=True, kw_only=True):
    object: Text
    code: CodeName | UnsetType = UNSET
    reason: Text
    expires: Time


class GivenRoute(Struct, forbid_unknown_fields=True):
    owner: Text
    slack: Variable | UnsetType = UNSET
    pagerduty: Variable | UnsetType = UNSET
    affected: bool = False


class GivenThresholds(Struct, forbid_unknown_fields=True):
    lag_tolerance: LagShare | UnsetType = UNSET
    stale_warning: Duration | UnsetType = UNSET
    pending_for: Duration | UnsetType = UNSET
    retired_after: Duration | UnsetType = UNSET
    failure_rate: Share | UnsetType = UNSET
    volume_drop: PartShare | UnsetType = UNSET


ByPattern = Annotated[dict[str, GivenObject], Meta(description="a table whose keys are names, or patterns with *")]


class SettingsFile(Struct, forbid_unknown_fields=True):
    """a table of settings"""

    runbook: bool = False
    dataset: DatasetName | UnsetType = field(name="as", default=UNSET)
    timezone: Zone | UnsetType = UNSET
    date_order: Literal["dmy", "mdy"] | UnsetType = UNSET
    pseudonymize: bool = False
    pseudonym_key: str = ""
    databases: Annotated[tuple[Text, ...], Meta(description="a list of databases")] = ()
    exclude: Annotated[tuple[Text, ...], Meta(description="a list of databases and schemas")] = ()
    objects: ByPattern = field(default_factory=dict)
    edges: tuple[GivenEdge, ...] = ()
    backfills: tuple[GivenBackfill, ...] = ()
    mutes: tuple[GivenMute, ...] = ()
    routes: tuple[GivenRoute, ...] = ()
    thresholds: GivenThresholds = field(default_factory=GivenThresholds)
