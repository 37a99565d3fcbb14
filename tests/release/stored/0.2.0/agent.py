def push(observation, above=0.0):
    if isinstance(observation, dict):
        stride = 1 + (int(observation["view"][0][1]) + len(observation["sign"])) % 3
        return {"stride": stride, "hands": [[1, int(observation["place"]) % 2]]}
    return 2 if observation[1] >= above else 0
