"""Remote play: numbered steps, streams, leases on tasks, and saving."""
