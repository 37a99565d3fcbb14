"""The search for an agent's parameters; docs/tuning.md is the guide."""
