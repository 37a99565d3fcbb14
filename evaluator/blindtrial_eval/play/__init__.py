"""The agent interface, the loop that plays agents through lanes, and the step codec."""
