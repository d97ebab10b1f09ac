"""Lets only the page's own requests reach Gradio, whose other routes store uploads, serve files and fetch addresses."""

import re
from dataclasses import dataclass
from typing import Any

from fastapi import Request
from fastapi.responses import PlainTextResponse

from caplib.serve.views import MAX_MEGABYTES

_THIS_COMPUTER = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # with any port, since SSH may forward another
_PAGE_FILES = re.compile(r"/(config|theme\.css|favicon\.ico|manifest\.json|gradio_api/info|(assets|static|svelte)/.+)?")
_SERVER_FUNCTIONS = re.compile(r"/gradio_api/component_server/?")
_MAX_BODY = MAX_MEGABYTES * 10**6 * 4 // 3 + 10_000  # bytes: a photo in Base64, and the rest of the request
# The browser then loads nothing from another host, and no other site can frame the page. Gradio needs the unsafe parts.
_POLICY = b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; form-action 'none'; frame-ancestors 'none'"


@dataclass(frozen=True)
class Guard:
    """ASGI middleware. It refuses a request by its headers, before any of the body is read."""

    app: Any

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        async def send_with_policy(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"content-security-policy", _POLICY)]
            await send(message)

        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif refusal := _refusal(Request(scope)):
            await refusal(scope, receive, send)
        else:  # Gradio reads a file that the query names as `deep_link`
            await self.app(scope | {"query_string": b""}, receive, send_with_policy)


def _refusal(request: Request) -> PlainTextResponse | None:
    headers, path = request.headers, request.scope["path"]
    if not _THIS_COMPUTER.fullmatch(headers.get("host", "")):
        return PlainTextResponse("This page answers only at 127.0.0.1 and localhost.", 403)
    if _is_from_another_site(request):
        return PlainTextResponse("This page does not answer requests from other sites.", 403)
    if request.method in ("GET", "HEAD") and _PAGE_FILES.fullmatch(path):
        return None
    if request.method != "POST" or not _SERVER_FUNCTIONS.fullmatch(path):
        return PlainTextResponse("There is nothing at this address.", 404)
    if headers.get("content-type") != "application/json":  # the files of a form would be written to disk
        return PlainTextResponse("The request must be JSON.", 415)
    if "content-length" not in headers or "transfer-encoding" in headers:
        return PlainTextResponse("The request must state its length.", 411)
    if int(headers["content-length"]) > _MAX_BODY:
        return PlainTextResponse(f"The photo is over the limit of {MAX_MEGABYTES} MB. Save a smaller copy.", 413)
    return None


def _is_from_another_site(request: Request) -> bool:
    """Another site, such as a student's slides, may only link to the page."""
    headers = request.headers
    if "origin" in headers and headers["origin"] != f"http://{headers['host']}":
        return True
    follows_link = request.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not follows_link
