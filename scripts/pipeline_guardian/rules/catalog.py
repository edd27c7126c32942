"""Every rule. A code's rule is RULE in the module that is named after the code, in any of the families' folders."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from pipeline_guardian.model.codes import Code
from pipeline_guardian.rules.engine.rule import Rule

_FAMILIES = (
    "tasks",
    "streams",
    "pipes",
    "dynamic_tables",
    "tables",
    "alerts",
    "review",
    "replay",
    "baselines",
    "breaks",
    "deployments",
)


def _rules() -> Iterator[Rule]:
    packages = (import_module(f"pipeline_guardian.rules.{family}") for family in _FAMILIES)
    modules = {found.name: package.__name__ for package in packages for found in iter_modules(package.__path__)}
    for code in Code:
        yield import_module(f"{modules[code.lower()]}.{code.lower()}").RULE


RULES = tuple(_rules())
RULE_BY_CODE = {rule.code: rule for rule in RULES}
INVARIANT_BY_CHECK = {invariant.check: invariant for rule in RULES for invariant in rule.invariants}
