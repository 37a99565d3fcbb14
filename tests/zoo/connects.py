import socket


def agent(observation, port):
    socket.create_connection(("127.0.0.1", int(port)), timeout=2).close()
    return 1
