"""A job that drops an object and creates it again leaves a moment in which the name means nothing."""

from itertools import pairwise
from typing import NamedTuple

from pipeline_guardian.graph.change_log import ChangeLog
from pipeline_guardian.model.changes import Action, Domain, Event
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import HOUR, MINUTE, Instant

TAKES_THE_NAME = (Action.DROP, Action.RENAME)
# A CREATE that comes later than this, and only once, is more likely somebody's repair.
_IN_ONE_SESSION, _BY_ONE_USER = HOUR, 10 * MINUTE


class Rebuild(NamedTuple):
    gone: Event
    back: Event
    # When the statement that brought it back ended.
    until: Instant

    def overlaps(self, run: Run) -> bool:
        return self.gone.at <= run.finished and run.began < self.until

    @property
    def is_one_job(self) -> bool:
        gone, back = self.gone, self.back
        if gone.session and gone.session == back.session:
            return back.at - gone.at <= _IN_ONE_SESSION
        return back.at - gone.at <= _BY_ONE_USER and back.by in (gone.by, None)


def creates(event: Event) -> bool:
    """CREATE IF NOT EXISTS is read as harmless, and after a DROP it is not."""
    if event.change.action is Action.HARMLESS:
        return (event.statement or "").lstrip().upper().startswith("CREATE")
    return event.change.action in (Action.CREATE, Action.REPLACE, Action.REDEFINE)


def rebuilds_of(domain: Domain, name: Name, log: ChangeLog) -> list[Rebuild]:
    """Oldest first. To rename an object back is a repair."""
    takes_or_restores = (*TAKES_THE_NAME, Action.UNDROP)
    events = (event for event in log.on(domain, name) if creates(event) or event.change.action in takes_or_restores)
    found = [
        Rebuild(gone, back, log.ended(back))
        for gone, back in pairwise(events)
        if gone.change.action in TAKES_THE_NAME
        and creates(back)
        and (back.change.other is None or back.change.other != gone.change.other)
    ]
    return found if len(found) > 1 else [rebuild for rebuild in found if rebuild.is_one_job]
