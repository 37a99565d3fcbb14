"""From people's tables to scores and rosters."""
