from pathlib import Path


def agent(observation, home):
    Path(home, "note").write_text("I was here")
    return 1
