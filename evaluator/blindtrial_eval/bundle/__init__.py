"""A final result with all that is needed to check it. docs/verifying.md gives the format."""
