"""Codes about deployments: what a statement will do, and a dbt model that failed."""
