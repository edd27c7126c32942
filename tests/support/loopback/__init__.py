"""A stand-in for Snowflake on 127.0.0.1, which the real connector can log in to."""
