"""Removes secrets from text. Every text that is cut, stored, shown or sent passes through here."""

from copilot.redaction.redactor import MARK, Redactor

__all__ = ["MARK", "Redactor"]
