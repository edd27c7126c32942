"""Reads a project's SQL files, dbt artifacts and Terraform plans."""
