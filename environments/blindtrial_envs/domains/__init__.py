"""The domains that ship with Blindtrial, one module each."""
