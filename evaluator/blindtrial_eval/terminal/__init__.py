"""What both commands print with: options, errors, help and rankings."""
