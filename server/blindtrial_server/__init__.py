"""The competition server: two doors, then use cases, rules and the store."""
