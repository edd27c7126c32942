class SqlError(Exception):
    """A refusal by Snowflake. `code` is None where its number is not known."""

    def __init__(self, message, code=None):
        super().__init__(message)
        self.message, self.code = message, code


class Locked(Exception):
    """The statement has done nothing yet, and must wait for another transaction to end."""


def compilation_error(message, code=None):
    return SqlError(f"SQL compilation error:\n{message}", code)


def syntax_error(unexpected):
    return compilation_error(f"syntax error: unexpected '{unexpected}'.", 1003)


def invalid_identifier(name):
    return compilation_error(f"invalid identifier '{name}'", 904)


def not_found(kind, name):
    return compilation_error(f"{kind.title()} '{name}' does not exist or not authorized.", 2003)


def already_exists(name):
    return compilation_error(f"Object '{name}' already exists.", 2002)


def not_allowed(kind, name):
    return SqlError(f"SQL access control error:\nInsufficient privileges to operate on {kind.lower()} '{name}'", 3001)
