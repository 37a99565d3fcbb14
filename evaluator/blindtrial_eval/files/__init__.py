"""Reading the files that people save: text, TOML, zips and sheets."""
