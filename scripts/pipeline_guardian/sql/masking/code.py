"""Blanks the literals and comments of code, and keeps only the words that its lineage depends on.

Every character stays in its place, because Snowflake's errors cite a statement by line and column.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Set
from string import ascii_lowercase

from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.statements import MEANING_FIELDS, Location, Statement
from pipeline_guardian.sql.literals import shapes_the_statement
from pipeline_guardian.sql.procedures.javascript_regions import Region, regions
from pipeline_guardian.sql.tokens import HOLE, Tokens, Type, tokenize

_NUMBER = r"(?P<number>(?<![\w$])\d\w*+)"
_OPTION_OF_A_SECRET = r"(?i:\b\w{0,30}?(?:password|passphrase|secret|token|key|credential)\w{0,30}+\s*+=>?\s*+)"
_SQL = regex(
    rf"""(?P<comment>(?:--|//)[^\n]*+|/\*.*?(?:\*/|\Z))|(?P<string>'(?:[^'\\]|\\.|'')*+'?|\$\$.*?(?:\$\$|\Z))
    |{_OPTION_OF_A_SECRET}(?P<secret>"(?:[^"]|"")*+")|(?i:\bpassword\s*+=\s*+)(?P<password>\w++(?![.(]))
    |"(?:[^"]|"")*+"|@(?:"[^"]*+"|[^\s,;()'"?])*+(?P<query>\?[^\s,;()']*+)?|{_NUMBER}""",
    re.VERBOSE | re.DOTALL,
)
# A placeholder of an f-string may hold the string's own kind of quote.
_PYTHON = regex(
    r"""(?P<comment>\#[^\n]*+)
    |(?P<string>\"\"\"(?:\\.|.)*?(?:\"\"\"|\Z)|\'\'\'(?:\\.|.)*?(?:\'\'\'|\Z)
    |(?:(?<=[fF])|(?<=[fF][rR]))(?P<quote>["'])(?:\{\{|\{[^{}\n]{1,500}+\}|\\.|(?!(?P=quote))[^\n])*+(?P=quote)?
    |"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?)|"""
    + _NUMBER,
    re.VERBOSE | re.DOTALL,
)
_CODE = "code"
# Only these can hold SQL, or a word that it depends on.
_MAY_BE_NEEDED = ("string", "template", "number", "secret", "password")
_WORD = regex(r"\\.|(?P<word>\w++)", re.DOTALL)
_BETWEEN_UNKNOWNS = regex(rf"{HOLE}[^{HOLE}=(),]{{0,200}}+(?={HOLE})")
_AT_AN_EDGE = regex(r"""^["'`}]++(\w++)|(?<!\w)(\w++)(?:["'`]++|\$\{)$|(?<=\})(\w++)|(?<!\w)(\w++)\{""")
_LONGEST_NAME = 255
_GRAMMAR = frozenset(
    re.findall(
        r"\w+",
        """SELECT FROM JOIN ON USING WHERE GROUP HAVING QUALIFY ORDER BY UNION ALL EXCEPT MINUS INTERSECT WITH AS AND OR
        NOT IS DISTINCT LATERAL TABLE IDENTIFIER VALUES INSERT OVERWRITE INTO MERGE WHEN MATCHED THEN UPDATE SET DELETE
        TRUNCATE COPY FORCE TRUE CREATE REPLACE TEMP TEMPORARY TRANSIENT VIEW STREAM DYNAMIC CLONE ALTER REFRESH SWAP
        RENAME TO DROP IF EXISTS CALL EXECUTE IMMEDIATE TASK BEGIN TRANSACTION COMMIT ROLLBACK END DECLARE EXCEPTION
        LET RETURN RAISE ELSE ELSEIF FOR DO LOOP WHILE CASE USE SCHEMA DATABASE SYSTEM
        CURRENT_TIMESTAMP CURRENT_DATE LOCALTIMESTAMP SYSTIMESTAMP GETDATE SYSDATE TASK_RUNTIME_INFO
        DATEADD DATEDIFF DATE_TRUNC INTERVAL BETWEEN MAX""",
    )
)
# The search for the words that a reading needs stops at whichever comes first, a few seconds in.
_MOST_READINGS, _MOST_CHARACTERS_READ = 400, 2_000_000


def mask_code(text: str, language: str, read: Callable[[str], object]) -> str | None:
    """`read` gives what must not change. None when no masked text is found that reads the same."""
    meaning = read(text)
    masker = _Masker(text, language, lambda masked: read(masked) == meaning)
    if masker.reads_the_same(set()):
        return masker.masked(set())
    named = {word.upper() for name in _texts_in(meaning) for word in re.findall(r"\w+", name)}
    kept = named | _GRAMMAR
    if masker.reads_the_same(kept):
        return masker.masked(kept)
    # Pseudonyms and placeholders need only be told apart. Variables' names are in plain view anyway.
    masker.tells_words_apart = True
    kept |= masker.words_in(_CODE)
    if not masker.reads_the_same(kept):
        kept = _with_needed_words(masker, kept, masker.pieces_of(named), _words_of_the_sql(meaning))
    return masker.masked(kept) if masker.reads_the_same(kept) else None


def _with_needed_words(masker: "_Masker", needed: set[str], pieces: set[str], of_the_sql: set[str]) -> set[str]:
    """A long body allows few readings. What a SQL procedure would show anyway may stay when they run out."""
    for harmless in (pieces, pieces | of_the_sql | masker.pieces_of(of_the_sql)):
        if harmless and masker.reads_the_same(needed | harmless):
            return masker.fewest_words(needed, harmless)[0]
    kept, is_finished = masker.fewest_words(needed, masker.words_in(*_MAY_BE_NEEDED))
    return kept if is_finished else needed


def _words_of_the_sql(meaning: object) -> set[str]:
    """The keywords and identifiers of the statements that strings hold. A word between two unknowns may be a value."""
    words: set[str] = set()
    for statement in meaning if isinstance(meaning, tuple) else ():
        if isinstance(statement, Statement):
            code = _SQL.sub(lambda found: " " if found.lastgroup else found[0], statement.source)
            words.update(re.findall(r"\w+", _BETWEEN_UNKNOWNS.sub(" ", code).upper()))
    return words


def _texts_in(meaning: object) -> Iterator[str]:
    """The names and paths in a reading. Our own words for verbs and for what is unknown are not among them."""
    if isinstance(meaning, Statement):
        yield from _texts_in([getattr(meaning, name) for name in MEANING_FIELDS if name != "unknowns"])
    elif isinstance(meaning, Location):
        yield from (*meaning.stage, meaning.path)
    elif isinstance(meaning, list | tuple):
        for part in meaning:
            yield from _texts_in(part)
    elif type(meaning) is str:
        yield meaning


def _regions(text: str, language: str) -> Iterator[Region]:
    if language == "JAVASCRIPT":
        return regions(text)
    matches = (_SQL if language == "SQL" else _PYTHON).finditer(text)
    found = (Region(match.lastgroup, *match.span(match.lastgroup)) for match in matches if match.lastgroup)
    kept = _structural_literals(text) if language == "SQL" else ()
    return (region for region in found if region.start not in kept or region.kind not in ("string", "number"))


def _structural_literals(text: str) -> set[int]:
    """Where they start. How far back a task reads decides which rows it missed."""
    tokens = Tokens(tokenize(text))
    literals = (at for at, token in enumerate(tokens.items) if token.type is Type.STRING or token.text.isdecimal())
    return {tokens[at].offset for at in literals if shapes_the_statement(tokens, at)}


class _Masker:
    def __init__(self, text: str, language: str, is_faithful: Callable[[str], bool]) -> None:
        self._is_faithful = is_faithful
        self._readings_left = min(_MOST_READINGS, _MOST_CHARACTERS_READ // (len(text) + 1))
        self._stand_ins: dict[str, str] = {}
        self._lengths: Counter[int] = Counter()
        self.tells_words_apart = False
        # The text in order, each piece with its region's kind, or _CODE.
        self._pieces: list[tuple[str, str]] = []
        position = 0
        for region in _regions(text, language):
            self._pieces += [(_CODE, text[position : region.start]), (region.kind, text[region.start : region.end])]
            position = region.end
        self._pieces.append((_CODE, text[position:]))

    def masked(self, kept: Set[str]) -> str:
        def blanked(kind: str, piece: str) -> str:
            if kind not in _MAY_BE_NEEDED:
                return _WORD.sub(lambda found: _blank(found["word"]) if found["word"] else found[0], piece)
            return _WORD.sub(lambda found: self._masked_word(found, kept), piece)

        return "".join(piece if kind == _CODE else blanked(kind, piece) for kind, piece in self._pieces)

    def _masked_word(self, found: re.Match[str], kept: Set[str]) -> str:
        word = found["word"]
        if word is None or word.upper() in kept:
            return found[0]
        return self._stand_in(word.upper(), kept) if self.tells_words_apart and not word[0].isdigit() else _blank(word)

    def _stand_in(self, word: str, kept: Set[str]) -> str:
        """A word of the same length that says only in which order the words first appeared."""
        while word not in self._stand_ins:
            number = self._lengths[len(word)]
            self._lengths[len(word)] += 1
            candidate = ascii_lowercase[number % 26] if len(word) == 1 else f"x{number:0{len(word) - 1}x}"[: len(word)]
            if candidate.upper() not in kept or number > _MOST_READINGS:
                self._stand_ins[word] = candidate
        return self._stand_ins[word]

    def reads_the_same(self, kept: Set[str]) -> bool:
        self._readings_left -= 1
        return self._is_faithful(self.masked(kept))

    def words_in(self, *kinds: str) -> set[str]:
        pieces = (piece for kind, piece in self._pieces if kind in kinds)
        return {found["word"].upper() for piece in pieces for found in _WORD.finditer(piece) if found["word"]}

    def pieces_of(self, names: set[str]) -> set[str]:
        """The words at the ends of strings that are part of one of these names, which the code may join from them."""
        strings = (piece for kind, piece in self._pieces if kind in ("string", "template"))
        ends = {found[found.lastindex or 0].upper() for piece in strings for found in _AT_AN_EDGE.finditer(piece)}
        lengths = {len(word) for word in ends if len(word) <= _LONGEST_NAME}
        return ends.intersection(name[at : at + size] for name in names for size in lengths for at in range(len(name)))

    def fewest_words(self, needed: set[str], found: set[str]) -> tuple[set[str], bool]:
        """Gives up each half of `found` that the reading does not need. Says too whether it got through them all."""
        kept, pending = found | needed, [sorted(found - needed)]
        while pending and self._readings_left > 0:
            words = pending.pop()
            if self.reads_the_same(kept.difference(words)):
                kept.difference_update(words)
            elif len(words) > 1:
                pending += [words[: len(words) // 2], words[len(words) // 2 :]]
        return kept, not pending


def _blank(word: str) -> str:
    return ("0" if word[0].isdigit() else "x") * len(word)
