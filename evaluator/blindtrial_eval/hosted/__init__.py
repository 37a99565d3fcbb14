"""Hosted play: an uploaded agent's lanes, each in a sandbox of its own.

submission/              the upload: its zip, and which agent it holds
sandbox                  the agents' sandbox on this machine
templates                agents that have been imported, from which lanes are forked
lane, players            one lane or rehearsal, with the agent inside as a `Player`
inside/                  what plays a Python agent in there
"""
