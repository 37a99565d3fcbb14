import os


def agent(observation):
    os._exit(3)
