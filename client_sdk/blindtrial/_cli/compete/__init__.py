"""The commands for competitors."""
