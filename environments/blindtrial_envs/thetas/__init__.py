"""Parameters, distortions, and the distributions that thetas are drawn from."""
