"""Pages for people. They call the same use cases as the REST routes, and restate no rule."""
