"""The competition server: one subpackage for each feature."""
