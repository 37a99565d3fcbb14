"""The rules of a competition: schedule, quotas, seal, entries and faults."""
