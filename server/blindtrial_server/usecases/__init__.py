"""One function for each thing that a person can do: who may, the transaction, the audit entry."""
