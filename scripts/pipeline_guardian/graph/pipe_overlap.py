"""Which pipes watch the same files."""

from collections import defaultdict
from collections.abc import Mapping

from pipeline_guardian.evidence.privacy.value_shapes import MASK
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.names import Name, printed
from pipeline_guardian.model.objects import Pipe, Table

# Clones share a path, and would make the search quadratic.
_MOST_COMPARED = 20


def watched_path(pipe: Pipe, stage_urls: Mapping[Name, str]) -> str:
    """Snowflake matches this as a text prefix, so `orders` takes `orders_archive/` too."""
    if pipe.location is None:
        return ""
    url = stage_urls.get(pipe.location.stage)
    return f"{url.rstrip('/') if url else '@' + printed(pipe.location.stage)}/{pipe.location.path}"


def overlapping_pipes(pipeline: Pipeline, stage_urls: Mapping[Name, str]) -> dict[str, Pipe]:
    """For each auto-ingest pipe that overlaps others, one of them: with the same PATTERN, if any has it."""
    by_table: dict[str, list[tuple[str, Pipe]]] = defaultdict(list)
    for pipe in pipeline.all(Pipe):
        stopped = pipe.status is not None and (pipe.status.state or "").startswith("STOPPED")
        path = watched_path(pipe, stage_urls)
        # Two masked paths look alike whether or not they are.
        if pipe.channel and pipe.location and not stopped and MASK not in path.partition("?")[0]:
            for table in pipeline.after(pipe, Table):
                by_table[table.id].append((path, pipe))
    partners: dict[str, Pipe] = {}
    for pipes in by_table.values():
        enclosing: list[tuple[str, Pipe]] = []
        for path, pipe in sorted(pipes, key=lambda entry: entry[0]):
            while enclosing and not path.startswith(enclosing[-1][0]):
                enclosing.pop()
            if alike := next((other for _, other in reversed(enclosing) if not patterns_differ(pipe, other)), None):
                partners[pipe.id], partners[alike.id] = alike, pipe
            elif enclosing:
                nearest = enclosing[-1][1]
                partners.setdefault(pipe.id, nearest)
                partners.setdefault(nearest.id, pipe)
            enclosing.append((path, pipe))
    return partners


def sibling_pipes(pipeline: Pipeline, stage_urls: Mapping[Name, str]) -> dict[str, Pipe]:
    """For each pipe whose path also matches the folder of another table's pipe, that pipe."""
    paths = ((watched_path(pipe, stage_urls), pipe) for pipe in pipeline.all(Pipe) if pipe.location)
    siblings: dict[str, Pipe] = {}
    enclosing: list[tuple[str, Pipe]] = []
    for path, pipe in sorted((entry for entry in paths if MASK not in entry[0]), key=lambda entry: entry[0]):
        while enclosing and not path.startswith(enclosing[-1][0]):
            enclosing.pop()
        for prefix, wider in enclosing[-_MOST_COMPARED:]:
            if path[len(prefix) :][:1] not in ("", "/") and wider.target != pipe.target:
                siblings.setdefault(wider.id, pipe)
        if not path.endswith("/"):
            enclosing.append((path, pipe))
    return siblings


def patterns_differ(pipe: Pipe, other: Pipe) -> bool:
    return bool(pipe.pattern and other.pattern and pipe.pattern != other.pattern)
