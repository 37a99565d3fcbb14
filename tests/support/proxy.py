"""A TCP proxy on loopback that misbehaves on request."""

import socket
import threading
from contextlib import suppress

_PING = 0x89


class Proxy:
    """Forwards to `ports[0]`, or to the next port if that one does not answer."""

    def __init__(self, *ports, refuse_upgrades=False, drop_pings=False, idle_seconds=None):
        self._ports = ports
        self._refuse_upgrades = refuse_upgrades
        self._drop_pings = drop_pings
        self._idle_seconds = idle_seconds
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = set()
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.upgrades = self.posted_steps = self.pings_dropped = self.answers = 0
        # Set to lose the next answer from the server, and the connection with it.
        self.swallow_next_answer = False
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()

    @property
    def is_connected(self):
        return bool(self._sockets)

    def cut(self):
        for connection in list(self._sockets):
            _hang_up(connection)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client:
            for port in self._ports:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                    return self._join(client, server)

    def _join(self, client, server):
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.settimeout(self._idle_seconds)
        self._sockets |= {client, server}
        back = threading.Thread(target=self._pump, args=(server, client, self._answer), daemon=True)
        back.start()
        self._pump(client, server, self._request)
        back.join()
        self._sockets -= {client, server}

    def _pump(self, source, sink, forward):
        with suppress(OSError):
            while (data := source.recv(2**20)) and forward(data, source, sink):
                pass
        _hang_up(source)
        _hang_up(sink)

    def _request(self, data, client, server):
        if data.startswith(b"GET ") and b"upgrade: websocket" in data.lower():
            self.upgrades += 1
            if self._refuse_upgrades:
                client.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return False
        self.posted_steps += data.startswith(b"POST ") and b"/steps " in data
        server.sendall(data)
        return True

    def _answer(self, data, server, client):
        self.answers += 1
        if self.swallow_next_answer:
            self.swallow_next_answer = False
            return False
        if self._drop_pings and data[0] == _PING and len(data) == 2 + data[1]:
            self.pings_dropped += 1
        else:
            client.sendall(data)
        return True


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
