"""Builders, stand-ins and checks that the tests share."""
