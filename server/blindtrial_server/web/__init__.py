"""Pages for people. They call the same services as the REST API, and restate no rule."""
