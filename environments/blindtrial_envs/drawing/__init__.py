"""Draws a domain's state as plain shapes, apart from its physics.

`shapes` is the contract. `film` lists each domain's artist, and turns a lane's actions into the
frames of one episode. Pages and GIFs only paint those frames.
"""
