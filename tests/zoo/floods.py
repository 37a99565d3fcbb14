def agent(observation):
    for _ in range(100_000):
        print("and so on " * 10)
    raise RuntimeError("nobody stopped me")
