"""The competition file: its model, its reading and its limits."""
