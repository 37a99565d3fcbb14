def push(observation, above=0.0):
    return 2 if observation[1] >= above else 0
