"""The commands for organizers."""
