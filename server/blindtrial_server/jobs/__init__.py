"""Jobs: the runs that the server plays itself, and the workers that play them."""
