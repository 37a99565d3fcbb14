"""From the logs that training tools write to runs."""
