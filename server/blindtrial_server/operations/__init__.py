"""For the operator: limits on requests, logs, metrics and health."""
