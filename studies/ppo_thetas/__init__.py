"""PPO trained on one theta, on a few and on G."""
