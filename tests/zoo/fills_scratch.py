import tempfile


def agent(observation):
    with tempfile.TemporaryFile() as file:
        file.write(bytes(8 * 2**20))
    raise RuntimeError("nobody stopped me")
