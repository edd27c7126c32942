"""Compares two versions of a definition."""

from pipeline_guardian.sql.ddl.subjects import subject_at
from pipeline_guardian.sql.tokens import Token, Tokens, Type, tokenize


def token_key(token: Token) -> object:
    return token.parts if token.type is Type.NAME else (token.type, token.text)


def pieces_of(text: str) -> list[str]:
    """Of a CREATE, what follows the name. A SQL body comes out of its quotes. No other language can be masked here."""
    tokens = Tokens(tokenize(text))
    named = subject_at(tokens, tokens.skip(1, "OR", "REPLACE", "ALTER"), ()) if tokens.word(0) == "CREATE" else None
    if named is None or named.end >= len(tokens):
        return [text]
    start, last = tokens[named.end].offset, len(tokens) - (2 if tokens.word(len(tokens) - 1) == ";" else 1)
    is_sql = (language := tokens.find(named.end, "LANGUAGE")) is None or tokens.word(language + 1) == "SQL"
    if is_sql and tokens[last].type is Type.STRING and tokens.word(last - 1) == "AS":
        return [text[start : tokens[last].offset], tokens[last].text]
    return [text[start:]]


def meaning_of(text: str) -> list[object]:
    """Without its comments, its layout, and the case of its names."""
    tokens = Tokens([token for piece in pieces_of(text) for token in tokenize(piece) if token.word != ";"])
    comments = {at + step for at in range(len(tokens)) if tokens.has_at(at, "COMMENT", "=") for step in range(3)}
    return [token_key(token) for index, token in enumerate(tokens.items) if index not in comments]


def are_the_same(earlier: str, later: str) -> bool:
    """A receipt's masks may hide what differs."""
    meaning = meaning_of(later)
    return {(Type.STRING, "?"), (Type.MARK, "?")}.isdisjoint(meaning) and meaning == meaning_of(earlier)
