"""The commands: they read argv, the environment and the config, and wire the parts together."""
