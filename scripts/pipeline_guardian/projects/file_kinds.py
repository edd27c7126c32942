"""Sorts a folder's files: scripts, evidence, definitions that cannot be read, and the rest."""

import re
from enum import Enum, auto
from itertools import pairwise
from pathlib import PurePosixPath

from pipeline_guardian.evidence.formats.compression import COMPRESSED_SUFFIX
from pipeline_guardian.evidence.formats.tool_outputs import NotRead, Tool
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.model.evidence import Gap
from pipeline_guardian.model.patterns import regex

# How much of a file says whether it is evidence.
HEAD = 16_000
# No script or program is larger.
LARGEST_CODE = 20_000_000

_SQL = (".sql", ".ddl", ".sql.j2", ".sql.jinja", ".sql.jinja2")
_DATA = ("", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".md", ".log", ".out", ".dat", ".tab", ".psv")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_CODE = (
    ".py",
    ".ipynb",
    ".tf",
    ".js",
    ".ts",
    ".sh",
    ".ps1",
    ".yml",
    ".yaml",
    ".j2",
    ".jinja",
    ".xml",
    ".java",
    ".scala",
)
_OTHER_PEOPLES = frozenset(["node_modules", "dbt_packages", "dbt_modules", "site-packages", "__pycache__", "venv"])
_ONLY_EXAMPLES = frozenset(["test", "tests", "testdata", "test_data", "fixtures", "doc", "docs"])
_CREATES = r"\bcreate\s+(?:or\s+(?:replace|alter)\s+)?(?:transient\s+)?(?:task|stream|pipe|dynamic\s+table)\s+"
_DDL = regex(
    rf"{_CREATES}(?:if\s+not\s+exists\s+)?[^\s;]+.{{0,400}}?\b(?:as|on\s+\w+|warehouse|schedule)\b", re.I | re.S
)
_PYTHON_API = regex(r"snowflake\.core\.(?:task|stream|pipe|dynamic_table)|\.create_or_replace_dynamic_table\(")
_TERRAFORM = regex(
    r'^\s*resource\s+"snowflake_(?:task|stream(?!lit)|pipe|dynamic_table|table"|view"|stage(?!_grant)|procedure|\w*execute)'
    r'|^\s*module\s+"[^"]*"\s*\{[^}]*source\s*=\s*"(?!\.)[^"]*snowflake',
    re.MULTILINE | re.IGNORECASE,
)
_DBT_SQL = regex(r"\{\{-?\s*(?:ref|source|config)\s*\(")

_DBT_GAP = Gap(
    "These dbt projects have no manifest, so their models are not in the graph",
    "Run `dbt parse`, and give its target/manifest.json.",
)
_TERRAFORM_GAP = Gap(
    "These Terraform files define Snowflake objects, which are not in the graph",
    "Run `terraform show -json > state.json`, and give that file.",
)
_CODE_GAP = Gap(
    "These programs or notebooks create tasks, streams, pipes or dynamic tables, which are not in the graph",
    "Deploy them, and run: pipeline-guardian collect",
)


class FileKind(Enum):
    SQL = auto()
    # It may be evidence.
    DATA = auto()
    # It may define objects.
    CODE = auto()
    OTHER = auto()


def kind_of_file(path: PurePosixPath) -> FileKind:
    """`path` starts at the folder that was given."""
    if is_skipped(path):
        return FileKind.OTHER
    name = COMPRESSED_SUFFIX.sub("", path.name.lower())
    if name.endswith(_SQL):
        return FileKind.SQL
    suffix = PurePosixPath(name).suffix
    return FileKind.DATA if suffix in _DATA + WORKBOOKS else FileKind.CODE if suffix in _CODE else FileKind.OTHER


def is_skipped(path: PurePosixPath) -> bool:
    """Hidden, installed or compiled, or the lock that Excel keeps beside an open workbook."""
    name, folders = path.name.lower(), path.parts[:-1]
    is_compiled = any(pair in (("target", "compiled"), ("target", "run")) for pair in pairwise(folders))
    return is_compiled or any(map(is_skipped_folder, folders)) or name.startswith((".", "dbt.log", "~$"))


def is_skipped_folder(name: str) -> bool:
    return name.startswith(".") or name in _OTHER_PEOPLES


def only_illustrates(path: PurePosixPath) -> bool:
    """In a repository, rows in a page or under tests/ are not its account's."""
    return path.suffix.lower() == ".md" or not _ONLY_EXAMPLES.isdisjoint(part.lower() for part in path.parts[:-1])


def holds_ddl(text: str) -> bool:
    return bool(_DDL.search(text))


def is_a_dbt_model(text: str) -> bool:
    return bool(_DBT_SQL.search(text))


def definitions_in(path: str, text: str) -> NotRead | None:
    """For a file of code."""
    name = PurePosixPath(path).name.lower()
    if name in ("dbt_project.yml", "dbt_project.yaml"):
        gap, tool = _DBT_GAP, Tool.DBT_MANIFEST
    elif name.endswith(".tf") and _TERRAFORM.search(text):
        gap, tool = _TERRAFORM_GAP, Tool.TERRAFORM
    elif _PYTHON_API.search(text) or holds_ddl(text.replace("\\n", "\n")):
        gap, tool = _CODE_GAP, None
    else:
        return None
    return NotRead(gap._replace(subject=safe_label(path)), hides_objects=True, answered_by=tool)
