"""Built-in triage: rules that investigate through the tools and write a cited brief."""
