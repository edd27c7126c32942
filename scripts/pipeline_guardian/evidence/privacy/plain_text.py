"""Prints the words of an error message that are known, and masks the rest.

A word is known if the vocabulary has it, if the evidence shows it as a name, or if a known phrase holds it.
The message is read a line at a time, so that a stray quote can spoil no more than its own line.
"""

import re
from collections.abc import Container, Iterator
from itertools import pairwise

from pipeline_guardian.evidence.privacy.known_phrases import known_spans
from pipeline_guardian.evidence.privacy.labels import SECRET_WORD
from pipeline_guardian.evidence.privacy.value_shapes import MASK, holds_a_shaped_value
from pipeline_guardian.evidence.privacy.vocabulary import (
    SQL_WORDS,
    is_known_word,
    is_made_of_known_words,
    is_technical_word,
)
from pipeline_guardian.model.patterns import regex

# Each of these lead-ins opens a quotation that holds another message, and no value.
_BEFORE_A_MESSAGE = regex(
    r"(?:because of reason |with the message |failed with error=|(?:[Ee]rror|response): (?:\d{3} )?|\b[45]\d\d "
    r"""|['"](?i:message|msg|detail|error|errorMessage|error_description|reason)['"]: ?)$"""
)
_START_OF_A_MESSAGE = regex(r"[a-zA-Z]+ [a-z]+ |[A-Za-z]+:? [A-Za-z\[]|\d+:? |[{\"]")
_TOKEN = regex(
    r"""(?P<mask>\[redacted\])
    |(?P<url>(?<![\w.:+-])[A-Za-z][\w+.:-]{0,30}?://\S*(?:[^\s'"`.,;:)\]>]|(?<=\[redacted)\]))
    |(?P<quotation>(?<![^\W_])[bfru]?\\*(?:\"\"\"|'''|['"`\u2018\u201c])(?![)\],;:}]|\.(?:\s|$)|['"]*$|(?<=\S.)\s))
    |(?P<assigned>(?<![\s=!<>])=>?(?![\s='"`]|\\+['"]|\[redacted\])\S*[^\s.,;:)\]}'"]|(?<=\w\s)=>?\s[^\s'"`\[]\S*)
    |(?P<type>\b[A-Z_]{3,}\(\d{1,9}(?:,\ ?\d{1,2})?\))
    |(?P<word>[\w$@%/\\~+\#*^](?:[^\s'"`()\[\]{}<>=,;\u2018\u2019\u201c\u201d]|(?<=\w)['\u2019](?=\w)|(?<=\d),(?=\d{3}))*)""",
    re.VERBOSE,
)
_CLOSERS = {"\u2018": "\u2019", "\u201c": "\u201d"}
# A quotation that never closes ends here, in a traceback whose line breaks were lost.
_NEXT_PART = regex(r"""\sFile "|\s[\w.]*(?:Error|Exception): |$""")
_CLASS = regex(r"(?:[a-z][a-z0-9_]*\.)*(?:[A-Z][A-Za-z]*)(?:Error|Exception|Warning|Timeout|Violation)")
_HOST = regex(
    r"(?:[a-z0-9-]+\.)+(?:com|net|org|io|ai|co|cloud|dev|app|gov|edu|internal|local|example|test|corp)(?::\d{2,5})?"
    r"|(?:localhost|\d{1,3}(?:\.\d{1,3}){3}):\d{2,5}"
)
_SYNTAX = regex(r"[^\w\s]{1,3}|\\[nrt]|<EOF>")
_UNIT = regex(r"m?s|[KMG]i?B|%")
_OPENS_A_SENTENCE = regex(r"""(?:^|[:.;!] |['"(\[])\s*$""")
_CAPITALISED_BEFORE, _CAPITALISED_AFTER = regex(r"\b([A-Z][^\W\d_]++) $"), regex(r" ([A-Z][a-z]++)\b")
# What follows one of these is a value even when it is spelt like a known word.
_GIVES_A_VALUE = regex(rf"(?:(?:{SECRET_WORD})\w{{0,30}}+(?:\W{{1,4}}(?:is|was))?\W{{0,4}}|= ?)$", re.IGNORECASE)
_MASKS = regex(r"\[redacted\](?:[ ,.-]{0,2}\[redacted\])++")
_LOOK_BACK = 60
_LONGEST_SIGN = 3


def plain_text(message: str, object_names: Container[str]) -> str:
    lines = pairwise(["", *message.splitlines()])
    return "\n".join(_MASKS.sub(MASK, "".join(_Line(line, before, object_names).pieces())) for before, line in lines)


class _Line:
    def __init__(self, text: str, line_before: str, object_names: Container[str]) -> None:
        self._text, self._object_names = text, object_names
        self._in_a_phrase = bytearray(len(text))
        for start, end in known_spans(text, line_before):
            self._in_a_phrase[start:end] = b"\1" * (end - start)

    def _is_in_a_phrase(self, start: int, end: int) -> bool:
        return start < end and 0 not in self._in_a_phrase[start:end]

    def pieces(self, *, is_quoted: bool = False) -> Iterator[str]:
        line, position = self._text, 0
        while token := _TOKEN.search(line, position):
            yield _punctuation(line[position : token.start()])
            before, position = line[max(0, token.start() - _LOOK_BACK) : token.start()], token.end()
            match token.lastgroup:
                case "quotation" if _BEFORE_A_MESSAGE.search(before) and _START_OF_A_MESSAGE.match(line, position):
                    yield token[0]
                case "quotation":
                    content, position, closed = _quotation(line, token)
                    if closed and self._is_a_name(content, token.end(), before):
                        yield line[token.start() : position]
                    else:
                        yield MASK if is_quoted else self._wording_in(content, before, token[0])
                case "url":
                    yield _host_only(token[0])
                case "assigned":
                    value = token[0].lstrip("=> ")
                    is_a_setting = value.upper() in SQL_WORDS and not _GIVES_A_VALUE.search(before)
                    is_kept = is_a_setting or self._is_in_a_phrase(position - len(value), position)
                    yield token[0] if is_kept else token[0].removesuffix(value) + MASK
                case "type":
                    yield token[0] if token[0].partition("(")[0] in SQL_WORDS else MASK
                case "word":
                    word = token[0].rstrip(".:!?")
                    yield token[0] if self._is_known(word, token.start(), before) else MASK + token[0][len(word) :]
                case _:
                    yield token[0]
        yield _punctuation(line[position:])

    def _wording_in(self, quoted: str, before: str, quote: str) -> str:
        """A quotation that opens with known words is another system's message, and keeps the known ones."""
        opening = re.match(r"\W*(\w+)\W+(\w+)", quoted)
        is_a_message = opening and (is_known_word(opening[1]) or opening[1].isdigit()) and is_known_word(opening[2])
        if _GIVES_A_VALUE.search(before) or not (is_a_message or re.match(r"https?://\S+$", quoted)):
            return MASK
        return f"{quote}{''.join(_Line(quoted, '', self._object_names).pieces(is_quoted=True))}{_closer(quote)}"

    def _is_a_name(self, quoted: str, start: int, before: str) -> bool:
        if self._is_in_a_phrase(start, start + len(quoted)):
            return True
        if _GIVES_A_VALUE.search(before):
            return False
        is_sql = SQL_WORDS.issuperset((quoted.upper() if " " in quoted else quoted).split())
        # A capitalised word or two in quotes is more likely somebody's name than a key.
        is_a_key = re.fullmatch(r"[\w.$]+", quoted) and not quoted.istitle() and is_made_of_known_words(quoted)
        is_a_key = is_a_key or is_technical_word(quoted)
        return bool(is_sql or is_a_key or _SYNTAX.fullmatch(quoted) or quoted in self._object_names)

    def _is_known(self, word: str, start: int, before: str) -> bool:
        if not any(map(str.isalnum, word)):
            return len(word) <= _LONGEST_SIGN
        end = start + len(word)
        if self._is_in_a_phrase(start, end) or (len(word) == 1 and word.isascii() and word.isalpha()):
            return True
        if word[0].isdigit() and (stop := self._in_a_phrase.find(0, start, end)) > start:
            return bool(_UNIT.fullmatch(self._text, stop, end))
        if word.isalpha() and word.istitle() and not _OPENS_A_SENTENCE.search(before):
            return self._is_no_part_of_a_name(word, end, before) or word in self._object_names
        if "@" not in word and not word.startswith("/") and is_made_of_known_words(word):
            return True
        if _CLASS.fullmatch(word) or _HOST.fullmatch(word):
            return not holds_a_shaped_value(word)
        return word in self._object_names

    def _is_no_part_of_a_name(self, word: str, end: int, before: str) -> bool:
        """In mid-sentence, a capital may mark a person or a place, even on a word such as Field or Max."""
        neighbours = (_CAPITALISED_BEFORE.search(before), _CAPITALISED_AFTER.match(self._text, end))
        return is_technical_word(word) and all(is_known_word(neighbour[1]) for neighbour in neighbours if neighbour)


def _punctuation(text: str) -> str:
    return text if text.isascii() else re.sub(r"[^\x00-\x7f\u2013-\u2026]+", " ", text)


def _closer(opening: str) -> str:
    quote = opening.lstrip("bfru")
    return _CLOSERS.get(quote, quote)


def _quotation(line: str, opening: re.Match[str]) -> tuple[str, int, bool]:
    """What it holds, where it ends, and whether it closes."""
    closer = re.escape(_closer(opening[0]))
    if found := regex(rf"(?<!\\){closer}(?![^\W_]|{closer})").search(line, opening.end()):
        return line[opening.end() : found.start()], found.end(), True
    end = _NEXT_PART.search(line, opening.end())
    return "", end.start() if end else len(line), False


def _host_only(url: str) -> str:
    scheme, _, rest = url.partition("://")
    credentials, at, place = rest.rpartition("@")
    # An @ after a host's path belongs to the path or the query, so what follows it is no host.
    if at and re.match(r"[^:/]+(?::\d+)?[/?]", credentials):
        at, place = "", rest
    host = re.match(r"[\w.-]*(?::\d{1,5}(?=/|$))?", place)
    shown = host[0] if host else ""
    return f"{scheme}://{MASK + at if at else ''}{shown}{'' if place.rstrip('/') == shown else '/' + MASK}"
