"""What a team uploads: packing it, and reading it without trust."""
