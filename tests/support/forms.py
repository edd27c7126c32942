"""Writes results as Snowflake's clients, spreadsheets and people do. A result is a list of row objects."""

import csv
import gzip
import io
import json
from itertools import zip_longest


def _grid(rows, null):
    columns = list(dict.fromkeys(key for row in rows for key in row))

    def printed(value):
        return null if value is None else json.dumps(value, indent=2) if isinstance(value, dict | list) else str(value)

    return [columns, *([printed(row.get(column)) for column in columns] for row in rows)]


def delimited(delimiter, heading=str):
    def write(rows):
        header, *body = _grid(rows, "")
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([map(heading, header), *body])
        return text.getvalue()

    return write


def clipboard(rows):
    return "".join("\t".join(cells) + "\n" for cells in _grid(rows, "null"))


def boxed(null, footer=""):
    def write(rows):
        grid = [[cell.split("\n") for cell in cells] for cells in _grid(rows, null)]
        widths = [max(len(line) for cell in column for line in cell) for column in zip(*grid, strict=True)]
        rule = "+".join("-" * (width + 2) for width in widths)
        lines = [
            "| " + " | ".join(part.ljust(width) for part, width in zip(line, widths, strict=True)) + " |"
            for cells in grid
            for line in zip_longest(*cells, fillvalue="")
        ]
        return "\n".join([f"+{rule}+", lines[0], f"|{rule}|", *lines[1:], f"+{rule}+", footer])

    return write


def markdown(rows):
    header, *body = ([cell.replace("|", "\\|").replace("\n", "<br>") for cell in cells] for cells in _grid(rows, ""))
    return "".join("| " + " | ".join(cells) + " |\n" for cells in [header, [":--"] * len(header), *body])


FORMS = {
    "JSON": lambda rows: json.dumps(rows, indent=2),
    "JSON Lines": lambda rows: "".join(json.dumps(row) + "\n" for row in rows),
    "CSV": delimited(","),
    "semicolons, spaced headers": delimited(";", lambda name: name.replace("_", " ").title()),
    "TSV": delimited("\t"),
    "clipboard": clipboard,
    "snow": boxed("None"),
    "SnowSQL": boxed("NULL", "3 Row(s) produced. Time Elapsed: 0.2s\nada#WH@DB.PUBLIC>"),
    "Markdown": markdown,
}
WRAPPINGS = [
    lambda texts: "\n\n".join(texts),
    lambda texts: (
        "It broke, I think.\n" + "".join(f"Next, this one:\n```text\n{text}\n```\n" for text in texts) + "Any idea?"
    ),
]
ENCODINGS = [
    lambda text: text.encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r").encode("cp1252"),
    lambda text: text.encode("utf-16"),
    lambda text: gzip.compress(text.encode()),
]


def results_of(evidence):
    tables = evidence["datasets"].values()
    return [
        rows if isinstance(rows, list) else [dict(zip(rows["columns"], row, strict=True)) for row in rows["rows"]]
        for rows in tables
        if rows
    ]
