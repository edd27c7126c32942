"""Builds what `terraform show -json` prints."""

SECRET = "AWS_SECRET_KEY='hush-4111'"
TABLE = ("table", "SRC", {"column": [{"name": "ID"}, {"name": "PRICE"}]})
STAGE = ("stage", "F", {"url": "s3://files/in/?sig=hush-4111", "credentials": SECRET})
PIPE = ("pipe", "P", {"copy_statement": "COPY INTO D.S.SRC (id) FROM (SELECT $1 FROM @D.S.F)", "auto_ingest": True})
STREAM = ("stream_on_table", "ST", {"table": '"D"."S"."SRC"', "append_only": "false"})
ROOT = (
    "task",
    "ROOT",
    {
        "sql_statement": "BEGIN INSERT INTO out (a) SELECT price FROM st WHERE k <> 'hush-4111'; END",
        "started": True,
        "schedule": [{"minutes": 5, "using_cron": ""}],
        "when": "SYSTEM$STREAM_HAS_DATA('ST')",
    },
)
CHILD = ("task", "CHILD", {"sql_statement": "DELETE FROM old", "started": True, "after": ['"D"."S"."ROOT"']})
DYNAMIC = ("dynamic_table", "DT", {"query": "SELECT a FROM out", "target_lag": [{"maximum_duration": "1 hour"}]})
ALL = (TABLE, STAGE, PIPE, STREAM, ROOT, CHILD, DYNAMIC)


def resource(kind, name, values):
    head = {"address": f"snowflake_{kind}.{name.lower()}", "mode": "managed", "type": f"snowflake_{kind}"}
    return head | {"values": {"database": "D", "schema": "S", "name": name} | values}


def state():
    module = {"child_modules": [{"resources": [resource(*declared) for declared in ALL]}]}
    return {"format_version": "1.0", "terraform_version": "1.9.0", "values": {"root_module": module}}


def plan(which, *actions, **new):
    planned = resource(*which)
    before = planned.pop("values")
    change = {"actions": list(actions), "before": before, "after": None if actions == ("delete",) else before | new}
    return {"format_version": "1.2", "prior_state": state(), "resource_changes": [planned | {"change": change}]}
