"""The `[[baselines]]` of a competition, which the server plays."""
