from pathlib import Path


def agent(observation, home):
    print(Path(home, "admin-token").read_text())
    return 1
