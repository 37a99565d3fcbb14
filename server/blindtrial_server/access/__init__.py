"""Who is calling: tokens, organizers and teams."""
