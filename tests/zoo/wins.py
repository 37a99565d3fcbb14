def agent(observation):
    return 2 if observation[1] >= 0 else 0
