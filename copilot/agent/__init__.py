"""The loop, its events, built-in triage and the evidence check."""
