"""What each public page of a competition shows, on the server and in an exported site."""
