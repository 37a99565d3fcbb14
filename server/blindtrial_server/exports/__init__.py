"""Results as files: tables for a spreadsheet, and the bundle that anyone can check."""
