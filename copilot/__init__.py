"""An incident copilot for on-call engineers."""
