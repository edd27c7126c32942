"""A small Snowflake account over DuckDB, built from Snowflake's documentation and not from the product.

What Snowflake refuses raises SqlError. What is not modelled raises NotImplementedError, which no SQL can catch.
"""

from .account import Account
from .errors import SqlError

__all__ = ["Account", "SqlError"]
