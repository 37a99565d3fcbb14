"""The REST routes. Each parses a request, calls one use case and returns its result."""
