"""Checks an answer before anyone relies on it."""
