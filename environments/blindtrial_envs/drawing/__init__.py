"""Draws a domain's state as plain shapes, apart from its physics.

`shapes` is the contract, `artists` says who draws which domain, and `film` replays a lane's
recorded actions into the frames of one episode. Pages and GIFs only paint those frames.
"""
