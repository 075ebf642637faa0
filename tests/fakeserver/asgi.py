"""The fake as an ASGI app, for tests that put something of their own in front of it."""

from starlette.requests import Request

from cutproof.fakeserver.values import HttpRequest


def create_fake(responder):
    async def app(scope, receive, send):
        request = Request(scope, receive)
        http = HttpRequest(
            request.method, scope["path"], request.url.query, dict(request.headers), await request.body()
        )
        wire = responder.handle(http)
        headers = [(name.encode(), value.encode()) for name, value in wire.headers]
        await send({"type": "http.response.start", "status": wire.status, "headers": headers})
        # Returning in mid-response breaks the connection.
        await send(
            {"type": "http.response.body", "body": b"".join(wire.frames), "more_body": wire.ending != "complete"}
        )

    return app
