"""Named objects as one session sees them: how names resolve, and what its role may do."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from .errors import SqlError, already_exists, compilation_error, not_allowed, not_found
from .lexer import shown

_SHARED_NAMESPACE = ("TABLE", "STREAM", "OBJECT")


@dataclass(eq=False, kw_only=True)
class Securable:
    name: tuple
    owner: str
    created: datetime
    grants: set = field(default_factory=set)  # of (privilege, role)
    dropped: datetime | None = None

    def __str__(self):
        return shown(*self.name)

    @property
    def kind(self):
        return type(self).__name__.upper()


class Creation(NamedTuple):
    name: tuple
    replace: bool
    if_missing: bool
    modifier: str | None


def key(kind, name):
    return "OBJECT" if kind in _SHARED_NAMESPACE else kind, name


def holds(account, role, found, *privileges):
    """Whether the role owns the object or has one of the privileges; with none named, whether it has any."""
    roles = account.roles_of(role)
    granted = (not privileges or privilege in privileges for privilege, to in found.grants if to in roles)
    return "ACCOUNTADMIN" in roles or found.owner in roles or any(granted)


class Catalog:
    def __init__(self, session):
        self.session, self.account, self.temporary = session, session.account, {}

    def may(self, found, *privileges):
        return holds(self.account, self.session.role, found, *privileges)

    def qualified(self, name, length=3):
        full = (self.session.database, self.session.schema)[: max(0, length - len(name))] + name
        if len(full) != length:
            raise compilation_error(f"Invalid name {shown(*name)}.")
        if None in full:
            raise SqlError("This session does not have a current database or schema. Use a qualified name.", 90105)
        return full

    def container(self, name, length):
        full = self.qualified(name, length)
        for kind, part in (("DATABASE", full[:1]), ("SCHEMA", full))[:length]:
            if part not in self.account.containers:
                raise not_found(kind, shown(*part))
        return full

    def lookup(self, kind, name):
        where = key(kind, self.qualified(name))
        return self.temporary.get(where) or self.account.objects.get(where)

    def find(self, kind, name, *privileges):
        found = self.lookup(kind, name)
        if not found or kind not in (found.kind, "OBJECT") or not self.may(found, *privileges):
            self.container(self.qualified(name)[:2], 2)
            raise not_found(kind, shown(*self.qualified(name)))
        return found

    def owned(self, kind, name, or_privilege="OWNERSHIP"):
        found = self.find(kind, name)
        if not self.may(found, or_privilege):
            raise not_allowed(kind, found.name[-1])
        return found

    def visible(self, kind, within=()):
        every = [*self.account.objects.values(), *self.temporary.values()]
        found = [obj for obj in every if obj.kind == kind and obj.name[: len(within)] == within and self.may(obj)]
        return sorted(found, key=lambda obj: obj.name)

    def _home(self, found):
        return self.temporary if getattr(found, "lifetime", None) == "TEMPORARY" else self.account.objects

    def in_the_way(self, kind, creation):
        """What has the name already. Refuses unless the statement may replace it or leave it be."""
        where = key(kind, creation.name)
        temporary = creation.modifier == "TEMPORARY"
        if where in self.temporary and not temporary:
            raise NotImplementedError("creating an object under the name of a temporary table")
        old = (self.temporary if temporary else self.account.objects).get(where)
        if old and (old.kind != kind or not (creation.replace or creation.if_missing)):
            raise already_exists(old)
        if old and creation.replace and not self.may(old, "OWNERSHIP"):
            raise not_allowed(kind, old.name[-1])
        return old

    def stamp(self, creation):
        return {"name": creation.name, "owner": self.session.role, "created": self.account.now}

    def add(self, new, old=None):
        if old:
            self.drop(old)
        self._home(new)[key(new.kind, new.name)] = new

    def remove(self, found):
        del self._home(found)[key(found.kind, found.name)]

    def drop(self, found):
        self.remove(found)
        found.dropped = self.account.now
        if found.kind == "TABLE" and found.lifetime != "TEMPORARY":
            self.account.dropped_tables.append(found)
