"""Turns a Terraform state or plan into the SQL that the Snowflake provider would run."""
