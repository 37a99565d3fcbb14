"""The code that runs inside an agent's sandbox."""
