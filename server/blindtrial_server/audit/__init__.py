"""The log of what organizers have done."""
