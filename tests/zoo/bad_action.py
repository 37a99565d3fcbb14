def agent(observation):
    return 7
