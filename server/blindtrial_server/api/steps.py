from fastapi import APIRouter, Request, Response, WebSocket

from blindtrial_eval.protocol.frames import MEDIA_TYPE
from blindtrial_server.api.parameters import BEARER, token_hash_of
from blindtrial_server.api.streams import Streams
from blindtrial_server.remote import messages
from blindtrial_server.remote.live_tasks import Address, LiveTasks

router = APIRouter(prefix="/runs/{id}/tasks/{task}", tags=["steps"])

_FRAME = {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}
_BODY = {"application/json": {"schema": messages.StepRequest.model_json_schema()}, **_FRAME}


@router.post(
    "/steps",
    response_model=messages.StepReply,
    responses={200: {"content": _FRAME}},
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
    dependencies=[BEARER],
)
async def step(id: str, task: str, request: Request) -> Response:
    """Play one numbered step for every lane. Repeating the latest returns its stored reply.

    A binary frame is answered with a binary frame. The same frames can be sent over a WebSocket
    at `/runs/{id}/tasks/{task}/stream`.
    """
    binary = request.headers.get("content-type", "").lower().startswith(MEDIA_TYPE)
    message = (messages.FrameStep if binary else messages.JsonStep)(await request.body())
    tasks: LiveTasks = request.app.state.context.live_tasks
    reply = await tasks.step(token_hash_of(request), Address(id, task), message.read)
    return Response(await message.answer(reply), media_type=message.media_type)


@router.websocket("/stream")
async def stream(id: str, task: str, socket: WebSocket) -> None:
    streams: Streams = socket.app.state.streams
    await streams.serve(socket, token_hash_of(socket), Address(id, task))
