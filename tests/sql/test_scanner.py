"""What a body reads and writes, in each language."""

import random

import pytest
import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from pipeline_guardian.sql.ddl.scripts import read_commands
from pipeline_guardian.sql.masking.code import mask_code
from pipeline_guardian.sql.procedures.languages import scan_procedure
from pipeline_guardian.sql.templates import without_templates


def lineage(text, language="SQL"):
    """'READS > WRITES', and '?' if anything is unknown."""
    script = scan_procedure(text, language, ("D", "S"))
    temporary = {name for statement in script if statement.temporary for name in statement.writes}
    sides = [
        {
            ".".join(name).removeprefix("D.S.")
            for statement in script
            for name in getattr(statement, side)
            if name not in temporary
        }
        for side in ("reads", "writes")
    ]
    return " ".join([*sorted(sides[0]), ">", *sorted(sides[1]), *"?" * any(statement.unknowns for statement in script)])


def handler(*lines):
    return "def main(session, given):\n" + "".join(f"    {line}\n" for line in lines)


FORMS = [
    (
        "SQL",
        "INSERT ALL WHEN a > 1 THEN INTO x WHEN a < 1 THEN INTO y (a) VALUES (a) ELSE INTO z SELECT a FROM s",
        "S > X Y Z",
    ),
    (
        "SQL",
        "INSERT INTO x SELECT * FROM a AT(OFFSET => -60) t, b BEFORE(STATEMENT => 'q') JOIN c CHANGES(INFORMATION =>"
        " DEFAULT) AT(STREAM => 's')",
        "A B C > X",
    ),
    ("SQL", "DELETE FROM x USING a, (SELECT k FROM b) q WHERE x.k = a.k", "A B > X"),
    ("SQL", "INSERT INTO x SELECT EXTRACT(year FROM d), TRIM(BOTH 'a' FROM e), f IS DISTINCT FROM g FROM a", "A > X"),
    (
        "SQL",
        "INSERT INTO x SELECT * FROM a PIVOT(SUM(v) FOR m IN ('a', 'b')) p ASOF JOIN b MATCH_CONDITION(p.t >= b.t)",
        "A B > X",
    ),
    ("SQL", "INSERT INTO x WITH RECURSIVE r AS (SELECT 1 FROM a UNION ALL SELECT 1 FROM r) SELECT * FROM r", "A > X"),
    ("SQL", "INSERT INTO x SELECT * FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()))", "> X"),
    (
        "SQL",
        "DECLARE c CURSOR FOR SELECT k FROM a; r RESULTSET DEFAULT (SELECT k FROM b); BEGIN FOR e IN c DO UPDATE x SET"
        " k = 1; END FOR; END",
        "A B > X",
    ),
    ("SQL", "BEGIN LET c CURSOR FOR SELECT k FROM a; OPEN c; FETCH c INTO v; RETURN TABLE(r); END", "A >"),
    ("SQL", "BEGIN LET t VARCHAR := 'o.x'; INSERT INTO IDENTIFIER(:t) SELECT * FROM a; END", "A > D.O.X"),
    (
        "SQL",
        "BEGIN LET q := 'INSERT INTO x '; q := q || 'SELECT * FROM a WHERE d = ' || :day; EXECUTE IMMEDIATE :q; END",
        "A > X",
    ),
    ("SQL", "BEGIN USE DATABASE e; INSERT INTO x SELECT * FROM f.a; END", "E.F.A > E.PUBLIC.X"),
    ("SQL", "BEGIN INSERT INTO IDENTIFIER(:given) SELECT * FROM a; END", "A > ?"),
    ("SQL", "EXECUTE IMMEDIATE FROM @repo/job.sql", "> ?"),
    (
        "JAVASCRIPT",
        "function go(q) { snowflake.execute({sqlText: q}) } go('DELETE FROM x'); go(`INSERT INTO y SELECT * FROM a`)",
        "A > X Y",
    ),
    (
        "JAVASCRIPT",
        "var all = ['DELETE FROM x', 'DELETE FROM y']; for (var i = 0; i < 2; i++) snowflake.execute({sqlText:"
        " all[i]})",
        "> X Y",
    ),
    (
        "JAVASCRIPT",
        "var l = ['DELETE FROM x', 'DELETE FROM y']; l.forEach(q => snowflake.execute({sqlText: q}))",
        "> X Y",
    ),
    (
        "JAVASCRIPT",
        "var q = ['INSERT INTO x', 'SELECT * FROM a'].join(' '); snowflake.createStatement({sqlText: q}).execute()",
        "A > X",
    ),
    ("JAVASCRIPT", "snowflake.execute({sqlText: 'DELETE FROM ' + TABLE_NAME})", "> ?"),
    (
        "PYTHON",
        handler("session.table('a').join(session.table(['e', 'f', 'b'])).write.mode('append').save_as_table('x')"),
        "A E.F.B > X",
    ),
    ("PYTHON", handler("t = session.table('x')", "t.merge(session.sql('SELECT * FROM a'), t['k'] == 1, [])"), "A > X"),
    ("PYTHON", "DB = 'e'\n" + handler("session.sql(f'DELETE FROM {DB}.f.x WHERE k = {given}').collect()"), "> E.F.X"),
    ("PYTHON", handler("for t in ('x', 'y'):", "    session.sql('TRUNCATE TABLE {}'.format(t)).collect()"), "> X Y"),
    (
        "PYTHON",
        "def go(s, q):\n    s.sql(q).collect()\n" + handler("go(session, 'INSERT INTO %s SELECT * FROM a' % 'x')"),
        "A > X",
    ),
    (
        "PYTHON",
        handler("t = 'x' if given else 'y'", "session.write_pandas(session.table('a').to_pandas(), t.upper())"),
        "A > X Y",
    ),
    (
        "PYTHON",
        handler(
            "session.table('a').create_or_replace_temp_view('v')",
            "session.sql('INSERT INTO x SELECT * FROM v').collect()",
        ),
        "A > X",
    ),
    ("PYTHON", handler("options = {}", "options.update({'a': 1})", "print('DELETE FROM x')"), ">"),
    ("PYTHON", handler("session.table('a').write.save_as_table(f'x_{given}')"), "A > ?"),
    ("PYTHON", "def main(:", "> ?"),
    ("SQL", "SELECT * FROM a ->> INSERT INTO x SELECT * FROM $1", "A > X"),
    ("SQL", "LET t := 'none'; SELECT k, n INTO :k, :t FROM a; INSERT INTO IDENTIFIER(:t) SELECT 1", "A > ?"),
    ("SQL", "WITH p AS PROCEDURE() RETURNS INT LANGUAGE SQL AS $$ INSERT INTO x SELECT * FROM a $$ CALL p()", "A > X"),
    ("JAVASCRIPT", "var q = []; q.push('insert into x select * from a'); snowflake.execute({sqlText: q[0]})", "A > X"),
    ("PYTHON", handler("for k, v in {'a': 'x'}.items(): session.sql(f'INSERT INTO {v} SELECT * FROM {k}')"), "A > X"),
    ("PYTHON", handler("c = {'to': 'x'}", "session.sql('DELETE FROM ' + c['to'])"), "> X"),
    ("PYTHON", handler("c = {'to': 'x'}", "c['to'] = given", "session.sql('DELETE FROM ' + c['to'])"), "> ?"),
    ("PYTHON", "import etl\n" + handler("etl.load_all(session)"), "> ?"),
    ("SCALA", "object Main", "> ?"),
]


@pytest.mark.parametrize(("language", "text", "expected"), FORMS)
def test_body_forms(language, text, expected):
    assert lineage(text, language) == expected


@pytest.mark.parametrize(("language", "text", "expected"), [form for form in FORMS if form[0] != "SCALA"])
def test_masking_keeps_the_lineage(language, text, expected):
    assert (
        lineage(mask_code(text, language, lambda code: scan_procedure(code, language, ("D", "S"))), language)
        == expected
    )


class Generator:
    def __init__(self, seed):
        self.pick, self.count = random.Random(seed).choice, 0

    def table(self):
        return self.pick(["{}", "s2.{}", "d2.s2.{}", '"Odd.{}"', "d2..{}"]).format(self.pick(["a", "b", "c", "orders"]))

    def value(self, depth):
        plain = [
            "k",
            "'FROM z -- ;'",
            "v:a.b::STRING",
            "EXTRACT(day FROM k)",
            "CASE WHEN k THEN 1 END",
            "f(k, 2) /* JOIN z */",
        ]
        return (
            f"(SELECT MAX(k) FROM {self.source(depth - 1)})" if depth > 0 and self.pick([0, 0, 1]) else self.pick(plain)
        )

    def source(self, depth):
        self.count += 1
        alias = f" {self.pick(['AS ', ''])}t{self.count}"
        return (f"({self.query(depth - 1)})" if depth > 0 and self.pick([0, 0, 1]) else self.table()) + alias

    def query(self, depth):
        join = self.pick(
            ["", ", {}", " JOIN {} USING (k)", " LEFT JOIN {} ON k = 1", ", LATERAL FLATTEN(input => v), {}"]
        )
        tail = self.pick(["", " WHERE k > {}", " GROUP BY k, j", " QUALIFY RANK() OVER (ORDER BY k, j) = 1"])
        query = f"SELECT {self.value(depth)}, j FROM {self.source(depth)}{join.format(self.source(depth))}"
        query += tail.format(self.value(depth))
        shape = self.pick(
            [
                "{}",
                "{}",
                "{} UNION ALL SELECT 1, 2 FROM c",
                "WITH a AS (SELECT k FROM b), c (k) AS (SELECT k FROM a) {}",
            ]
        )
        return shape.format(query)

    def statement(self):
        shapes = [
            "INSERT INTO x {}",
            "CREATE OR REPLACE TABLE x AS {}",
            "MERGE INTO x USING ({}) q ON k = 1 WHEN MATCHED THEN DELETE",
            "DELETE FROM x WHERE k IN ({})",
            "UPDATE x SET k = 1 FROM ({}) q",
        ]
        query = self.query(3)
        return self.pick(shapes).format(query), query


def tables_by_sqlglot(query):
    def folded(part):
        return "PUBLIC" if not part else part.name if part.quoted else part.name.upper()

    names = set()
    for scope in traverse_scope(sqlglot.parse_one(query, "snowflake")):
        for table in scope.tables:
            # sqlglot takes D..A for the CTE called A.
            if table.catalog or isinstance(scope.sources.get(table.alias_or_name), exp.Table):
                keys = ["catalog", "db", "this"][0 if table.catalog else 1 if table.db else 2 :]
                names.add(("D", "S")[: 3 - len(keys)] + tuple(folded(table.args.get(key)) for key in keys))
    return names


@pytest.mark.parametrize("seed", range(10))
def test_the_scanner_agrees_with_sqlglot(seed):
    generator = Generator(seed)
    for statement, query in (generator.statement() for _ in range(40)):
        assert sqlglot.parse_one(statement, "snowflake").find(exp.Table).name == "x"
        (scanned,) = scan_procedure(statement, "SQL", ("D", "S"))
        assert (set(scanned.reads), scanned.writes) == (tables_by_sqlglot(query), (("D", "S", "X"),)), statement


@pytest.mark.parametrize("seed", range(10))
def test_any_text_gives_a_result(seed):
    chance = random.Random(seed)
    words = [word for _, text, _ in FORMS for word in text.replace("(", " ( ").split(" ")]
    words += ["'", '"', "$$", "`", "\\", "\0", "/*", ";", "\n", "{{", "}}", "@", "CREATE TASK", "AS", "\ud800"] * 5
    names, commands = [], []
    for _ in range(150):
        language, text, _ = chance.choice(FORMS)
        pieces = text.split(" ")
        for _ in range(chance.randrange(6)):
            pieces.insert(chance.randrange(len(pieces) + 1), chance.choice(words))
        text = " ".join(pieces[: chance.choice([None, None, chance.randrange(len(pieces) + 1)])])
        for statement in scan_procedure(text, language, ("D", "S")):
            names += statement.reads + statement.writes
        commands += read_commands(without_templates(text, {}))
    assert names and [name for name in names if not all(name)] == []
    assert min(command.line for command in commands) > 0
