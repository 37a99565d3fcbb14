"""`gym:` domains: any Gymnasium environment, played by the engine's own loop."""
