"""Finds the SQL in a procedure, whether it is written in SQL, JavaScript or Python."""
