"""Remote play: numbered steps, leases on tasks, and saving."""
