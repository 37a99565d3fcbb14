def agent(observation):
    print("I saw", observation)
    return 1 // 0
