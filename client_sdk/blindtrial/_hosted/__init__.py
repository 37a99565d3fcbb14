"""What runs inside the sandbox. Every lane pays for these imports, so keep them few."""
