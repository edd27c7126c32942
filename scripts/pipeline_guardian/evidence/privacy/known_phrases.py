"""The phrases of Snowflake, Python, JavaScript and HTTP that hold a name or a count, and never a value.

A name or a number is printed because a whole phrase fits, and never because of the one word beside it.
"""

import re
from collections.abc import Iterator
from http import HTTPStatus

from pipeline_guardian.evidence.privacy.error_forms import FORMS
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.patterns import regex

# What Snowflake calls the things that its messages name.
_OBJECT_NOUNS = (
    "object|table|view|stream|task|pipe|stage|schema|database|warehouse|monitor|integration|role|function|procedure"
    "|identifier|column|format|task graph|volume|catalog|constraint|statement type|notebook|alert"
)
# A business has these too, and numbers them for its customers.
_OTHER_NOUNS = "policy|sequence|model|parameter|option|feature|clause|channel|application|variable|relation|alias"
NOUN = rf"\b(?i:{_OBJECT_NOUNS}|{_OTHER_NOUNS}|task, named)"
AFTER_A_NOUN = r"(?::| definition for| name)? \(?"
_PART = r"""(?:[A-Z_][A-Z0-9_$]*+|"[^"\n]{1,255}+")"""
_OBJECT = rf"{_PART}(?:\.{_PART}){{0,3}}+(?![\w-])"
_QUOTED_OBJECT = r"""'[@%:]{0,2}(?:"[^"\n]{1,255}+"|[\w$.-])++'|"[\w$.-]++\""""
_NAME = r"[A-Za-z_<][\w$.<>]{0,200}+"
_QUOTED = rf"""['"]{_NAME}['"]"""
_ENDS = r"(?![ .,-]?\d)"
# Too short for a phone number or a card, unless it is plainly round.
_COUNT = rf"(?:\d{{1,3}}(?:,\d{{3}})++|[1-9]\d{{0,2}}0{{6,9}}|0|[1-9]\d{{0,7}})(?:\.\d{{1,3}})?{_ENDS}"
_SMALL = rf"\d{{1,3}}{_ENDS}"
_UNITS = (
    r"(?:(?:milli)?second|sec|minute|min|hour|day|byte|row|column|field|file|token|character|char|record|attempt|time"
    r"|item|element|argument|value|error|failure|duplicate|null|line|key|partition|page|request|call|result|table)"
    r"(?:s|\(s\))|retries|tries|batches|entries|ms|s|[KMG]i?B"
)
_STATUSES = "|".join(f"{status.value}:? {re.escape(status.phrase)}" for status in HTTPStatus)

# In each phrase, what the groups hold is printed.
_SNOWFLAKE = (
    rf"exception of type ({_QUOTED})",
    rf"(?:[Ee]rror in stored? procedure|failed for external function) ({_OBJECT})",
    rf"DML operation to table ({_OBJECT}) failed on column ({_OBJECT})",
    rf"in function ({_OBJECT}) with handler ({_NAME})",
    rf"\bin ({_OBJECT}) at (?:'|\[redacted)|(?:^|stackstrace: +)({_OBJECT}) line: \d",
    r"""column ("[^"\n]{1,255}"\["[^"\n]{1,255}"(?::\d{1,4})?\])""",
    rf"^for table ({_QUOTED_OBJECT})|Task graph ({_QUOTED_OBJECT}) with|error task, named ({_QUOTED_OBJECT})",
    r"""(?:Remote|parquet|data|metadata|manifest) file ('[^'\n]++')|\bFile ('[^'\n]++'), line \d""",
    r"""duplicate (?:object attribute|(?:field|object) key) ("[\w$ .-]{1,100}+"|'[\w$ .-]{1,100}+')""",
)
_LANGUAGES = (
    rf"""\bFile ("[\w<>./-]+\.py"|"<[\w .]++>"), line \d++(?:, in ({_NAME}))?""",
    r"(?<![\w.])((?:[a-z_][a-z0-9_]*+\.)++[A-Z]+[a-z]++[A-Z]\w*+): ",
    rf"TypeError: ({_NAME})\(\) (?:missing|takes|got|argument|expected)",
    rf"required (?:positional|keyword-only) arguments?: ({_QUOTED}(?:(?:,|,? and) {_QUOTED})*+)",
    rf"(?:unexpected keyword|multiple values for) argument ({_QUOTED})",
    rf"({_QUOTED}) object (?:has no|is not|does not|cannot be)|(?:module|type object) ({_QUOTED}) has no",
    rf"(?:'|\bobject) has no attribute ({_QUOTED})|Did you mean: ({_QUOTED})\?",
    rf"NameError: name ({_QUOTED})|(?:local|free) variable ({_QUOTED})|No module named ({_QUOTED})",
    rf"cannot import name ({_QUOTED}) from ({_QUOTED})",
    rf"(?:operand type\(s\) for [^:]{{1,12}}:|between instances of) ({_QUOTED}) and ({_QUOTED})",
    rf"Object of type ({_NAME}) is not JSON|(?:object|argument) of type ({_QUOTED})",
    r"""('[a-z]{3,7}[\d-]{0,8}') codec|does not match format ('(?:%\w|[\WTZ]){1,40}?')""",
    rf"(?:ReferenceError|TypeError): ({_NAME}) is not (?:defined|a function|a constructor|iterable)",
    r"\((?:reading|setting) ('(?:[a-z]|[a-z]++(?:[A-Z][a-z]*+)++)')\)",
    r"\bat ((?:[\w$<>]++[./])++[\w$<>]++\(\w++\.(?:java|scala):\d{1,6}\))",
    r"""(?:\b(?:host(?:name)?=|host name |resolve |server at ))['"]([a-z][\w-]*+(?:\.[\w-]++)++)['"]""",
)
_NUMBERS = (
    r"\b(\d{6}) \(([0-9A-Z]\d[0-9A-Z]{3}|XX000)\)|(?:^|: |')([01]\d{5}):",
    r"Exception: \((\d{3,4})\)|due to error (\d{6}(?::\d{1,10})?)",
    r"\b(01[0-9a-f]{6}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\b|; incident (\d{1,9})|\b((?:ORA|SQL)-?\d{5})\b",
    r"(?i:sqlstate)\W{1,4}([0-9A-Z]{5})\b|(?i:\b((?:utf|sha|iso|base|latin)[ -]?\d{1,4})\b)",
    rf"(?i:\b(?:line|position|pos|character|char|column|row|index|port)[ :=]{{1,2}}(\d{{1,6}}){_ENDS})",
    rf"(?i:(?<![a-z])(?:errno|error(?!:)|with code|(?:error|sql|exit|status)[ _]?code)\W{{1,4}}(\d{{1,6}}){_ENDS})",
    rf"(?i:\b(HTTP/\d(?:\.\d)?)(?: (\d{{3}}))?\b|\b((?:{_STATUSES}))\b|\b([45]\d\d) (?:client|server) error)",
    rf"(?i:(?:\b(?:HTTP|status|response|returned|(?:answered|responded|replied|failed)(?: with)?)\W{{1,4}}"
    rf"|^|[Ee]rror: '?)([1-5]\d\d){_ENDS})",
    rf"(?i:\b(?:step|attempt|retry|batch|chunk|page|part|phase|takes|declared|exactly|expected|axis)"
    rf"[ =]({_SMALL}(?:/\d{{1,3}})?))",
    rf"(?i:\b(?:expect(?:ed|ing|s)|takes) (?:[a-z]++ ){{0,3}}({_COUNT})[a-z ,;]{{0,40}}?"
    rf"(?:got|found|received|but|actual|was|loaded)(?: only)?:? ({_COUNT}))",
    rf"(?i:(?<!credit.)(?<!card.)(?<!spending.)(?<!overdraft.)(?<!withdrawal.)(?<![a-z])"
    rf"(?:limit|cap|ceiling|max(?:imum)?|min(?:imum)?|threshold|tolerance|timeout|quota|size|length|count"
    r"|(?:rows|files|errors|retries|attempts|seconds|bytes)(?=[:=]))"
    rf"(?: allowed)?(?: is | of | was |: ?| ?= ?| \(| )({_COUNT}(?:m?s\b|%)?))",
    rf"(?i:\b(?:at (?:most|least)|(?:more|fewer) than) ({_COUNT}))",
    rf"\b(?:errors|rows|files|retries|attempts|failures) \(({_COUNT})\)|(?<![\w.-])(\d{{1,9}}) bytes\b",
    rf"missing ({_SMALL}) required|(?<![\w.-])(\d{{1,3}}(?:\.\d{{1,3}})?%)",
    # After a noun, as in "order 48213 rows", the number may be that thing's id.
    rf"(?i:(?:^|[(\[]|[:;,.] |\b(?:of|after|in|within|than|only|has|have|had|with|but|got|found|and|over|to|is|was|from"
    rf"|vs|contains|produces|exceeds|last|[a-z]{{2,20}}ed) )({_COUNT})(?: (?:out )?of ({_COUNT}))?"
    rf"(?: [a-z]{{2,20}})?? ?(?:{_UNITS})(?!\w))",
)
_PHRASES = tuple(regex(phrase) for phrase in (*_SNOWFLAKE, *_LANGUAGES))
_NUMBER_PHRASES = tuple(map(regex, _NUMBERS))

_HEADER = r"SQL (?:compilation|access control|execution) error"
_HAS_A_HEADER = regex(_HEADER)
_ENDS_IN_A_HEADER = regex(rf"{_HEADER}:(?: error line \d++ at position \d++)?\s*$")
_OWN_WORDING = regex("|".join(form.pattern for form in FORMS if form.cause is not Cause.USER_CODE), re.IGNORECASE)
_NOT_A_CUSTOMERS_NUMBER = r"(?![^\s\d]{0,255}+(?!(?:19|20)\d{4})\d{5})"
_IN_OWN_WORDING = (
    regex(rf"\b(?i:{_OBJECT_NOUNS}){AFTER_A_NOUN}{_NOT_A_CUSTOMERS_NUMBER}({_QUOTED_OBJECT}|{_OBJECT})"),
    regex(rf"(?:(?:masking|access|network) policy|[Uu]nknown model) ({_QUOTED_OBJECT})"),
    regex(rf"(?<![\w.])({_PART}(?:\.{_PART}){{2,3}}+)|failed to refresh: \[([A-Z0-9_$., ]++)\]"),
    regex(rf"\(({_COUNT})\)|(?:parsed column is|in transaction) (\d++)"),
)
# Under a header, Snowflake speaks of a statement and not of its rows.
_UNDER_A_HEADER = (
    regex(rf"{NOUN}{AFTER_A_NOUN}({_QUOTED_OBJECT}|{_OBJECT})"),
    regex(rf"('{_OBJECT}') in \w++ clause|\[({_OBJECT})\] is not a valid|unexpected ('[A-Z_a-z]++')\."),
)


def known_spans(line: str, line_before: str) -> Iterator[tuple[int, int]]:
    """The places in a line that hold a name or a count."""
    for phrases, offset in _phrases_for(line, line_before):
        spans = (span for phrase in phrases for found in phrase.finditer(line, offset) for span in _groups(found))
        yield from ((start, end) for start, end in spans if safe_label(line[start:end]) == line[start:end])
    for phrase in _NUMBER_PHRASES if any(map(str.isdigit, line)) else ():
        for found in phrase.finditer(line):
            yield from _groups(found)


def _groups(found: re.Match[str]) -> Iterator[tuple[int, int]]:
    return (found.span(number) for number, text in enumerate(found.groups(), 1) if text)


def _phrases_for(line: str, line_before: str) -> Iterator[tuple[tuple[re.Pattern[str], ...], int]]:
    """Each with the place from which it applies. A procedure may put its own words in front of Snowflake's."""
    yield _PHRASES, 0
    if _ENDS_IN_A_HEADER.search(line_before):
        yield _IN_OWN_WORDING + _UNDER_A_HEADER, 0
    elif header := _HAS_A_HEADER.search(line):
        yield _IN_OWN_WORDING + _UNDER_A_HEADER, header.start()
    if wording := _OWN_WORDING.search(line):
        yield _IN_OWN_WORDING, line.rfind(": ", 0, wording.start()) + 1
