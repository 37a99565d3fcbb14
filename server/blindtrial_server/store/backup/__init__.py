"""Backups of a server's database and files."""
