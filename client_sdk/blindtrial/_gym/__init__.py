"""Tasks as Gymnasium environments; docs/existing-code.md says how they behave."""
