"""Reads the settings."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date
from zoneinfo import ZoneInfo

import msgspec
from msgspec import UNSET

from pipeline_guardian.evidence.formats.schemas import check_against, check_well_formed
from pipeline_guardian.evidence.formats.settings_file import (
    GivenBackfill,
    GivenMute,
    GivenObject,
    GivenRoute,
    GivenThresholds,
    SettingsFile,
)
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.names import Name, name_as_given, parse_name
from pipeline_guardian.model.settings import Backfill, Mute, ObjectSettings, Route, Settings, Thresholds
from pipeline_guardian.model.times import Instant, Seconds, parse_duration
from pipeline_guardian.model.timestamps import TimeFormat, parse_time


def _as_json(value: object) -> object:
    """TOML has dates of its own."""
    if isinstance(value, Mapping):
        return {key: _as_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return value.isoformat() if isinstance(value, date) else value


def read_settings(value: object) -> Settings:
    if value is None:
        return Settings()
    check_well_formed(value, "settings: ")
    try:
        given = msgspec.convert(_as_json(value), SettingsFile)
    except msgspec.ValidationError:
        check_against("settings", _as_json(value), "settings: ")
        raise EvidenceError("settings: a key is not text, or a number is not finite.") from None
    time_format = _time_format(given)
    return Settings(
        runbook=given.runbook,
        time_format=time_format,
        dataset=given.dataset or None,
        pseudonym_key=given.pseudonym_key if given.pseudonymize else None,
        databases=tuple(_container(name, "databases", 1) for name in given.databases),
        excluded=tuple(_container(name, "exclude", 2) for name in given.exclude),
        objects=tuple((pattern, _object_settings(entry)) for pattern, entry in given.objects.items()),
        edges=tuple((edge.source, edge.target) for edge in given.edges),
        backfills=tuple(_backfill(backfill, time_format) for backfill in given.backfills),
        mutes=tuple(_mute(mute, time_format) for mute in given.mutes),
        routes=tuple(route for entry in given.routes for route in _routes(entry)),
        thresholds=_thresholds(given.thresholds),
    )


def _container(text: str, key: str, most_parts: int) -> Name:
    """What is excluded may have a `*` in a part."""
    name = tuple(text.upper().split(".")) if "*" in text and key == "exclude" else parse_name(text)
    if not name or len(name) > most_parts:
        expected = "a database" if most_parts == 1 else "a database, or DATABASE.SCHEMA"
        raise EvidenceError(f"settings: {key}: {safe_label(text)!r} is not the name of {expected}.")
    return name


def _time_format(given: SettingsFile) -> TimeFormat:
    try:
        zone = UTC if given.timezone is UNSET else ZoneInfo(given.timezone)
    except (KeyError, ValueError, OSError):
        raise EvidenceError("--timezone: no zone has this name. Use one such as America/Los_Angeles.") from None
    day_first = None if given.date_order is UNSET else given.date_order == "dmy"
    return TimeFormat(zone, day_first, given.timezone is not UNSET)


def _thresholds(given: GivenThresholds) -> Thresholds:
    limits = {key: value for key, value in msgspec.structs.asdict(given).items() if value is not UNSET}
    return Thresholds(
        **{key: _duration(value, key) if isinstance(value, str) else value for key, value in limits.items()}
    )


def _time(text: str, key: str, pattern: str, time_format: TimeFormat) -> Instant:
    try:
        return parse_time(text, time_format)[0]
    except ValueError:
        place = f"{key} for {safe_label(pattern)}"
        raise EvidenceError(f"settings: {place}: not a time. Write it as 2026-03-10T09:00:00Z.") from None


def _duration(text: str, key: str) -> Seconds:
    seconds = parse_duration(text)
    if seconds is None:
        raise EvidenceError(f"settings: {key}: not a duration. Write it as 90m, 2h or 1d.")
    return seconds


def _mute(given: GivenMute, time_format: TimeFormat) -> Mute:
    expires = _time(given.expires, "expires", given.object, time_format)
    return Mute(given.object, given.code or None, safe_label(given.reason), expires)


def _routes(given: GivenRoute) -> Iterator[Route]:
    if given.slack:
        yield Route(given.owner, "slack", given.slack, given.affected)
    if given.pagerduty:
        yield Route(given.owner, "pagerduty", given.pagerduty, given.affected)


def _backfill(given: GivenBackfill, time_format: TimeFormat) -> Backfill:
    start = _time(given.start, "start", given.object, time_format)
    end = _time(given.end, "end", given.object, time_format)
    if start >= end:
        raise EvidenceError(f"settings: the backfill of {safe_label(given.object)} ends before it starts.")
    return Backfill(given.object, start, end, given.reason or None)


def _column(name: str) -> str:
    return name_as_given(name)[-1]


def _object_settings(given: GivenObject) -> ObjectSettings:
    return ObjectSettings(
        owner=given.owner or None,
        freshness=None if given.freshness is UNSET else _duration(given.freshness, "freshness"),
        key=tuple(map(_column, given.key)),
        time_column=_column(given.time_column) if given.time_column else None,
        written_at_column=_column(given.written_at_column) if given.written_at_column else None,
        keeps_every_row=None if given.keeps_every_row is UNSET else given.keeps_every_row,
        control_column=_column(given.control_column) if given.control_column else None,
        tolerance=None if given.tolerance is UNSET else given.tolerance,
        idempotent=None if given.idempotent is UNSET else given.idempotent,
    )
