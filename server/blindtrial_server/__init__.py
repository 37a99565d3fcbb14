"""The competition server: routes and pages, then use cases, rules and the store."""
