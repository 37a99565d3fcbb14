"""The starter kit that `fetch --kit` writes."""
