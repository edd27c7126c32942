"""Snowflake's tokens and names, and a cursor for reading the statements that are not queries."""

import re
from functools import lru_cache
from typing import NamedTuple

from .errors import SqlError, syntax_error

RESERVED = re.compile(
    "ALL|ALTER|AND|ANY|AS|BETWEEN|BY|CHECK|COLUMN|CONNECT|CREATE|CURRENT|DELETE|DISTINCT|DROP|ELSE|EXISTS|FOLLOWING|"
    "FOR|FROM|GRANT|GROUP|HAVING|ILIKE|IN|INCREMENT|INSERT|INTERSECT|INTO|IS|LIKE|MINUS|NOT|NULL|OF|ON|OR|ORDER|"
    "QUALIFY|REGEXP|REVOKE|RLIKE|ROW|ROWS|SAMPLE|SELECT|SET|SOME|START|TABLE|TABLESAMPLE|THEN|TO|TRIGGER|UNION|UNIQUE|"
    "UPDATE|VALUES|WHENEVER|WHERE|WINDOW|WITH"
)
_TOKEN = re.compile(
    r"""(?P<blank>\s+|(?:--|//)[^\r\n]*|/\*.*?\*/)
      | (?P<string>'(?:[^'\\]|\\.|'')*'|\$\$.*?\$\$)
      | (?P<quoted>"(?:[^"]|"")*")
      | (?P<stage>@(?:"[\w$]+"|[^\s;,()'"])+)
      | (?P<word>[A-Za-z_][A-Za-z0-9_$]*)
      | (?P<number>\d+(?:\.\d+)?)
      | (?P<symbol>->>|=>|:=|::|(?!/\*|\$\$)[-+*/%=<>!|.,;:()\[\]{}$?])""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"''|\\(?:([0-7]{3})|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "0": "\0"}


class Token(NamedTuple):
    kind: str
    value: str
    start: int
    end: int

    @property
    def key(self):
        """What a keyword or a symbol is compared with, so that no string or quoted name can pass for one."""
        return self.value if self.kind in ("word", "symbol") else None


def _unescape(match):
    octal, byte, point, other = match.groups()
    if octal or byte or point:
        return chr(int(octal, 8) if octal else int(byte or point, 16))
    return _CONTROLS.get(other, other or "'")


@lru_cache(4096)
def tokenize(text):
    tokens, at = [], 0
    while at < len(text):
        if not (match := _TOKEN.match(text, at)):
            raise syntax_error(text[at : at + 20])
        kind, value, at = match.lastgroup, match[0], match.end()
        if kind == "string":
            value = value[2:-2] if value[0] == "$" else _ESCAPE.sub(_unescape, value[1:-1])
        elif kind == "quoted":
            value = value[1:-1].replace('""', '"')
        if kind != "blank":
            tokens.append(Token(kind, value.upper() if kind == "word" else value, match.start(), at))
    return tuple(tokens)


def shown(*parts):
    """A name as Snowflake prints it, quoted only where it has to be."""
    return ".".join(p if re.fullmatch(r"[A-Z_][A-Z0-9_$]*", p) else '"' + p.replace('"', '""') + '"' for p in parts)


def name_in(text):
    cursor = Cursor(text)
    name = cursor.name()
    cursor.end()
    return name


class Cursor:
    def __init__(self, text):
        self.text, self.tokens, self.at = text, tokenize(text), 0

    def peek(self, ahead=0):
        index = self.at + ahead
        return self.tokens[index] if index < len(self.tokens) else Token("end", "", len(self.text), len(self.text))

    def sees(self, phrase):
        return all(self.peek(ahead).key == word for ahead, word in enumerate(phrase.split()))

    def take(self, *phrases):
        for phrase in phrases:
            if self.sees(phrase):
                self.at += len(phrase.split())
                return phrase
        return None

    def expect(self, *phrases):
        return self.take(*phrases) or self.give_up()

    def give_up(self):
        start = self.peek().start
        raise NotImplementedError(f"{self.text[start : start + 60]!r} after {self.text[max(0, start - 60) : start]!r}")

    def end(self):
        if self.peek().kind != "end":
            self.give_up()

    def next(self, *kinds):
        token = self.peek()
        if token.kind not in kinds:
            self.give_up()
        self.at += 1
        return token.value

    def identifier(self):
        if self.sees("IDENTIFIER ("):
            self.give_up()
        if RESERVED.fullmatch(self.peek().key or ""):
            raise syntax_error(self.peek().value)
        return self.next("word", "quoted")

    def name(self):
        return tuple(self.listed(self.identifier, "."))

    def listed(self, read, separator=","):
        items = [read()]
        while self.take(separator):
            items.append(read())
        return items

    def since(self, first):
        return self.text[self.tokens[first].start : self.tokens[self.at - 1].end] if self.at > first else ""

    def until(self, *stops):
        """The text up to a stop outside brackets, an unopened bracket or the end."""
        first, depth = self.at, 0
        while (token := self.peek()).kind != "end" and (depth or token.key not in (*stops, ")")):
            depth += (token.key == "(") - (token.key == ")")
            self.at += 1
        return self.since(first)

    def bracketed(self):
        self.expect("(")
        text = self.until()
        self.expect(")")
        return text

    def rest(self):
        first, self.at = self.at, len(self.tokens)
        return self.since(first)

    def statement(self):
        """The rest, which must be one statement, without its semicolon."""
        text = self.until(";")
        self.take(";")
        if self.sees(")") or not text:
            raise syntax_error(self.peek().value or "<EOF>")
        if self.peek().kind != "end":
            raise SqlError("Actual statement count 2 did not match the desired statement count 1.", 8)
        return text

    def boolean(self):
        return self.expect("TRUE", "FALSE") == "TRUE"

    def integer(self):
        return int(self.next("number"))

    def string(self):
        return self.next("string")

    def options(self, **readers):
        """Any of the named `KEY = value` pairs, each read by its own function."""
        found = {}
        while (key := self.peek().key) in readers and self.take(f"{key} ="):
            found[key] = readers[key]()
            self.take(",")
        return found
