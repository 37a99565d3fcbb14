"""The competition file, the loop that plays agents, and the statistics. No web, no SQL."""
