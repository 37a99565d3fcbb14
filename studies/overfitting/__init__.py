"""Environment overfitting: the 2011 slides of Whiteson, Tanner, Taylor and Stone, re-created."""
