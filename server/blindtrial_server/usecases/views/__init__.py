"""What use cases return: stored rows as their callers may see them."""
