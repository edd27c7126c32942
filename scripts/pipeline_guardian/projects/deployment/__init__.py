"""Works out what exists in Snowflake after the statements of a script have run."""
