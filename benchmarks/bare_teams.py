"""Teams that open their runs with the SDK's requests, but over bare sockets and with no agent.

They cost so little that their waits are the server's. Each steps on until the last has begun.
"""

import asyncio
import json
import re
import time

import numpy as np
from websockets.client import ClientProtocol
from websockets.frames import Opcode
from websockets.uri import parse_uri

from blindtrial_envs.spaces import action_layout
from blindtrial_eval.protocol.frames import Request, encode_request
from blindtrial_eval.protocol.task import task_from_json


def _is_answer(event):
    return getattr(event, "opcode", None) is not Opcode.PING


class BareTeam:
    def __init__(self, port, token):
        self._port, self._authorization = port, f"Bearer {token}"

    async def open(self, slug):
        """Return the run, once its first step is answered."""
        self._requests = await asyncio.open_connection("127.0.0.1", self._port)
        await self._ask(f"GET /api/v1/competitions/{slug}")
        run = await self._ask(f"POST /api/v1/competitions/{slug}/runs", '{"stage":"validation"}')
        await self._connect(f"/api/v1/runs/{run['id']}/tasks/{run['tasks'][0]['name']}/stream")
        await self.step(Request(0))
        return run

    async def step(self, request):
        self._protocol.send_binary(encode_request(request))
        frame = await self._exchange()
        assert frame.opcode is Opcode.BINARY, frame.data

    def close(self):
        for _, writer in (self._requests, self._stream):
            writer.close()

    async def _ask(self, line, body=""):
        reader, writer = self._requests
        writer.write(
            f"{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: {self._authorization}\r\n"
            "Accept-Encoding: gzip\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        assert head.startswith(b"HTTP/1.1 20"), reply
        return json.loads(reply) if body else None

    async def _connect(self, path):
        self._stream = await asyncio.open_connection("127.0.0.1", self._port)
        self._protocol = ClientProtocol(parse_uri(f"ws://127.0.0.1:{self._port}{path}"))
        upgrade = self._protocol.connect()
        upgrade.headers["Authorization"] = self._authorization
        self._protocol.send_request(upgrade)
        assert (await self._exchange()).status_code == 101

    async def _exchange(self):
        reader, writer = self._stream
        writer.writelines(self._protocol.data_to_send())
        while not (events := list(filter(_is_answer, self._protocol.events_received()))):
            data = await reader.read(2**16)
            assert data, "the server closed the stream"
            self._protocol.receive_data(data)
        return events[0]


async def open_together(port, slug, tokens, steps, spread=0.0):
    """Each team's wait for the reply to its first step. They arrive within `spread` seconds."""
    teams, waits, actions = [BareTeam(port, token) for token in tokens], [], []
    start = time.perf_counter()

    async def play(team, delay):
        began = start + delay
        await asyncio.sleep(began - time.perf_counter())
        run = await team.open(slug)
        waits.append(time.perf_counter() - began)
        if not actions:
            layout = action_layout(task_from_json(run["tasks"][0]).action_space)
            actions.append(layout.blank(run["tasks"][0]["lanes"]))
        for seq in range(1, steps):
            if len(waits) < len(teams):
                await team.step(Request(seq, actions[0]))

    await asyncio.gather(*map(play, teams, np.linspace(0, spread, len(teams)).tolist()))
    for team in teams:
        team.close()
    return np.array(waits)
