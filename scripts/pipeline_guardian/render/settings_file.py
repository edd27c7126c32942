"""The commented settings that `init` writes."""

from collections.abc import Iterator

from pipeline_guardian.model.reports.suggestions import Suggestions
from pipeline_guardian.model.times import HOUR
from pipeline_guardian.model.wording import quantity


def _text(text: str) -> str:
    """As a TOML string, which is also safe in a comment."""
    escaped = (char if char.isprintable() and char not in '"\\' else f"\\U{ord(char):08X}" for char in text)
    return '"' + "".join(escaped).replace("\\U00000022", '\\"') + '"'


def _list(texts: list[str]) -> str:
    return f"[{', '.join(map(_text, texts))}]"


def _lines(suggestions: Suggestions) -> Iterator[str]:
    yield "# Settings for pipeline-guardian, suggested from the account. Read them, and change what you know better."
    yield "\n# The databases to collect. Whatever feeds them is collected too. An empty list means the whole account."
    yield f"databases = {_list(suggestions.databases)}"
    yield "\n# Databases and schemas to leave out. Every job in these is dormant, as in a clone that never ran."
    yield f"exclude = {_list(suggestions.dormant)}"
    yield "\n# Who is told about each schema. These are the roles that own its jobs. You can name teams instead."
    for owner in suggestions.owners:
        off = "" if owner.owns_all else "# "
        yield from (
            () if owner.owns_all else ["# Several roles own the jobs of this schema, and each is told of its own."]
        )
        yield f"{off}[objects.{_text(f'{owner.schema}.*')}]\n{off}owner = {_text(owner.role)}\n"
    yield "# How old each table's data may get: half as much again as its longest wait so far, and an hour."
    if not suggestions.freshness:
        yield '# The evidence shows no table to be on time, so none is suggested.\n# [objects."DB.SCHEMA.TABLE"]'
        yield '# freshness = "2h"\n'
    for table in suggestions.freshness:
        why = f"read {quantity(table.reads, 'time')} in the evidence" if table.reads else "at the end of a pipeline"
        yield f'[objects.{_text(table.table)}]  # {why}\nfreshness = "{table.limit / HOUR:.0f}h"\n'
    yield "# To give an owner a channel. With `affected`, it also gets the incidents that reach their tables."
    yield '# [[routes]]\n# owner = "finance"\n# slack = "SLACK_URL_FINANCE"\n# affected = true'


def render_settings(suggestions: Suggestions) -> str:
    return "\n".join(_lines(suggestions)) + "\n"
