"""Pure functions over logs, metrics and runbooks."""
