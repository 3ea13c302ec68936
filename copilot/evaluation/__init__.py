"""Runs and scores the tool-selection cases."""
