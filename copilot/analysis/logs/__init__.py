"""Turns log text of any common format into events, and events into signatures."""
