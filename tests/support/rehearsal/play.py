"""Plays one rehearsal: break, collect, analyze, run the script among other traffic, compare with the twin, verify."""

import io
import itertools
import json
import os
import re
import tempfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from snowflake.connector.util_text import split_statements

from pipeline_guardian.cli.main import main
from tests.support.loopback.server import Server

from .engine import SqlError
from .faults import HOUR, MINUTE, NEEDS_RAW_ROWS, ZONES, broken


class Killed(BaseException):
    """The client went away in the middle of the script."""


class Outcome(NamedTuple):
    # Each is a table's rows and its twin's.
    differences: list
    verify_exit: int
    # Whether a second run of the script changed a row.
    changed_again: bool
    said: str


def guardian(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = main(list(map(str, arguments)))
    return code, out.getvalue() + (err.getvalue() if code == 2 else "")


@contextmanager
def workplace():
    """A folder, and the connection `prod` to a server on loopback."""
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        Path(folder, "connections.toml").touch(mode=0o600)
        Path(folder, "connections.toml").write_text(f"[prod]\n{server.profile()}")
        own = {
            "SNOWFLAKE_HOME": folder,
            "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        with patch.dict(os.environ, own):
            yield Path(folder), server


def _toml(settings):
    tables = (
        f'[objects."{name}"]\n' + "".join(f"{key} = {json.dumps(value)}\n" for key, value in known.items())
        for name, known in settings.get("objects", {}).items()
    )
    return "".join(tables)


class Run(NamedTuple):
    errors: list
    comparisons: list


def run_script(session, script):
    """As a client that goes on after an error."""
    run = Run([], [])
    for statement, _ in split_statements(io.StringIO(script), remove_comments=False):
        if all(line.startswith("--") for line in statement.splitlines()):
            continue
        try:
            result = session.execute(statement)
        except SqlError as error:
            run.errors.append(str(error))
        else:
            if "SOURCE_COUNT" in result.columns:
                run.comparisons.extend(dict(zip(result.columns, row, strict=True)) for row in result.rows)
    return run


def approved(script, literal="NULL"):
    script = script.replace("SET approved = 'no';", "SET approved = 'yes';")
    return re.sub(r"(?m)^(SET \w+ = )NULL;", lambda found: f"{found[1]}{literal};", script)


def without_the_backfill(script):
    loading_step = r"\n  -- \d+\. (?:Backfill|If no run|Load the files|Refresh) "
    return re.sub(rf"(?s){loading_step}.*?(?=\n\n  -- \d|\n  summary := summary \|\| 'Run it)", "", script)


class Rehearsal:
    def __init__(self, scene, folder, server):
        self.scene, self._folder, self._server = scene, folder, server
        self._settings = folder / "settings.toml"
        self._settings.write_text(_toml(scene.settings))

    def evidence(self, name, *, as_a_receipt):
        path, bundle = self._folder / f"{name}.json", self.scene.account.bundle()
        if as_a_receipt:
            self._server.load(bundle)
            code, said = guardian("collect", "-c", "prod", "--database", "D", "--since", "14d", "-o", path)
            assert (code, self._server.crashes) == (0, []), said
        else:
            path.write_text(json.dumps(bundle))
        return path

    def command(self, *arguments):
        return guardian(*arguments, "--settings", self._settings)

    def _traffic(self, session):
        scene = self.scene
        if scene.chance.random() < 0.3:
            scene.loader.load()
        if scene.chance.random() < 0.08 and not (scene.goes_wrong_if_delayed and session.transaction):
            scene.account.advance(scene.chance.uniform(1, 50) * MINUTE)

    def run(self, script, *, is_busy=True, dies_after=None):
        scene, count = self.scene, itertools.count()
        session = scene.account.session(timezone=scene.chance.choice(ZONES))

        def between_two_statements():
            if next(count) == dies_after:
                raise Killed
            if is_busy:
                self._traffic(session)

        session.before_statement = between_two_statements
        try:
            return run_script(session, script)
        except Killed:
            return Run([], [])
        finally:
            session.close()

    def run_to_its_end(self, script):
        """As an operator who does what a message says. Returns the script as it then stands, and its last run."""
        run = self.run(script)
        for message, statements in self.scene.by_hand_when.items():
            if any(message in error for error in run.errors):
                self.scene.run(*statements)
                run = self.run(script)
        if any("raise max_percent_deleted" in error for error in run.errors):
            script = script.replace("SET max_percent_deleted = 50;", "SET max_percent_deleted = 100;")
            run = self.run(script)
        return script, run

    def rows(self):
        return [sorted(map(repr, self.scene.run(f"SELECT * FROM {table}"))) for table in self.scene.tables]


def rehearse(fault, variant, seed, folder, server, *, with_the_backfill=True):
    """An even seed goes through the collector, and an odd one gives the account's rows as they are."""
    scene = broken(fault, variant, seed)
    play, as_a_receipt = Rehearsal(scene, folder, server), seed % 2 == 0 and fault not in NEEDS_RAW_ROWS
    before = play.evidence("before", as_a_receipt=as_a_receipt)
    code, printed = play.command("analyze", before, "--format", "sql")
    assert code == 0, printed
    script = approved(printed if with_the_backfill else without_the_backfill(printed), scene.literal)
    scene.live(scene.chance.uniform(1, 90) * MINUTE, 3)
    if scene.by_hand_first:
        scene.run(*scene.by_hand_first)
    play.run(script, dies_after=scene.chance.randrange(45))
    scene.live(scene.chance.uniform(1, 120) * MINUTE, 3)
    script, whole = play.run_to_its_end(script)
    scene.live(HOUR, 4)
    scene.account.advance(2 * scene.step + 3 * HOUR)
    differences, rows = scene.differences(), play.rows()
    again = play.run(script, is_busy=False)
    changed_again = play.rows() != rows
    # That view is hours behind, so only a later result can be proof.
    proof = (again if "ACCOUNT_USAGE" in script else whole).comparisons
    # The second run suspended the task again, and `verify` asks for a run since.
    scene.live(scene.step + 3 * HOUR, 3)
    (folder / "proof.json").write_text(json.dumps(proof, default=str))
    after = play.evidence("after", as_a_receipt=as_a_receipt)
    code, said = play.command("verify", before, after, *[folder / "proof.json"] * bool(proof))
    return Outcome(differences, code, changed_again, "\n".join([*whole.errors, *again.errors, said, printed]))
