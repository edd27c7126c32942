"""The places in an error message that are known to hold a value or a credential."""

import re

from pipeline_guardian.evidence.privacy.labels import SECRET_WORD
from pipeline_guardian.evidence.privacy.value_shapes import MASK
from pipeline_guardian.model.patterns import regex

_TYPE = r"[A-Z][A-Z_]++"
# What Snowflake puts after a value that a load refused.
_UP_TO_THE_FILE = r"(?:.*(?=\s+File '[^\n]*', line \d)|.*)"
_PARSER_REMARK = (
    r"(?-i:document is too|incomplete|unterminated|unfinished|unexpected end|duplicate object|missing|misplaced"
    r"|more than one|empty input|garbage)\b"
)
_PERSONAL = (
    r"(?:first|last|full|user|customer)[ _]?name|e-?mail|phone|mobile|address|customer|patient|employee|ssn|iban|card"
    r"|dob|payload|body|(?<!create )(?<!update )record|row data|params|parameters|binds|args"
)

# Group 1 stays, and the rest of the match is masked. Snowflake does not escape the quotes inside a value, so a slot
# runs to its last possible end.
_SLOTS = (
    r"()-----BEGIN [A-Z ]{0,40}-----.*?(?:-----END [A-Z ]{0,40}-----|\Z)",
    r"(Row Values: ?)(?:.*\](?=\s+(?:At \w+\.\w+|in function|in SYSTEM\$))|.*)",
    rf"(Error parsing (?:JSON|XML|Geo input):? (?:unknown keyword )?+)(?!{_PARSER_REMARK})"
    rf"(?:.*(?=\. Did not recognize)|{_UP_TO_THE_FILE})",
    r"(\bKey \([^()]{1,200}+\) ?=)(?:[^\n]*\)|[^\n]*)",
    r"((?:Failing row contains|duplicate key value is) )[^\n]*",
    r"(\b(?:value|Date|Time|Timestamp|String|Boolean|Binary|Field|Found character) )(?=['\"])"
    r"(?:.*['\"](?= (?:is|would|instead|to|cannot|exceeds)\b)|.*['\"](?=\s+File ')|[^\n]*['\"]|[^\n]*)",
    r"((?:Failed to cast variant value|Can(?:no|')t parse) )"
    rf"(?:.*(?= (?:to (?-i:{_TYPE})|as \w++ with format)\b)|[^\n]*)",
    rf"((?:Invalid UTF8 detected in string|exceeded by string) ){_UP_TO_THE_FILE}",
    r"((?:out of representable range: type .{1,60}?, value|Numeric value(?= -?\d)) )\S*",
    r"(failed on statement )\"[^\n]*?(?:\"(?= \(at line)|$)",
    r"(Invalid regular expression: )[^\n]*",
    r"(\[SQL: )[^\n]*",
    # Headers, and fields that are printed like them.
    r"(\b(?:(?:set-)?cookie|authorization|(?-i:[Xx])-[\w-]{1,40}+) ?: )[^\n]*",
    rf"((?:{SECRET_WORD}|\bpass|\bpin|\bkey|\bauth)s?+ ?: ?)[^\s'\"]++",
    rf"(\b(?:{_PERSONAL}) ?: )[^\n;]*",
    # Whatever the vocabulary says of their words, passwords in brackets and on command lines stay hidden.
    rf"((?:{SECRET_WORD})\w{{0,30}}+\s{{0,9}}+=>?\s{{0,9}}+)(?:\([^)]*+\)?|\$\$.*?(?:\$\$|\Z))",
    rf"(--(?:{SECRET_WORD})[\w-]{{0,20}}+ |\s-[pu] ?(?=\w))\S++",
)
# A few short items in brackets are a row.
_ROW = regex(r"(?<![\w\]])[(\[][^()\[\],\n=]{1,60}+(?:,[^()\[\],\n=]{0,60}+)++[)\]]")
_NOT_A_ROW = regex(r"\b(?:line|position|column) \d|^.\d{3,5}, b?['\"]\S++ \S++ |^.(?:[A-Z_]++(?:, ?|.$))++$")


def without_known_values(text: str) -> str:
    for slot in _SLOTS:
        text = re.sub(slot, rf"\1{MASK}", text, flags=re.IGNORECASE | re.DOTALL | re.MULTILINE)
    return _ROW.sub(lambda found: found[0] if _NOT_A_ROW.search(found[0]) else MASK, text)
