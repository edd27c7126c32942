"""Checks what else an object can lose by a change: a name, a privilege, an offset, its history or its runs."""
