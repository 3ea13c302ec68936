"""The REPL, the approval prompt and rendering: the only code that draws or reads keys."""
