"""Shows a lane: a compiled domain as plain shapes, and a `gym:` environment as it renders itself.

episodes   finds one episode among a lane's actions
shapes     what an artist draws; `film` lists the artists, and makes an episode's frames of shapes
painting   turns shapes into pictures
video      records any lane that can be drawn, and writes pictures to a file
"""
