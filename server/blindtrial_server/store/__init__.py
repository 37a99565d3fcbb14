"""Tables, transactions and files."""
