"""Fills templates, and sends them with the headers that every page has."""

import gzip
import hashlib
import re
import shlex
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from fastapi import Request, Response
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from blindtrial_eval.files import phrases
from blindtrial_eval.reports import wording
from blindtrial_server import clock

STATIC = Path(__file__).with_name("static")

POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'"
)
HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Vary": "Accept-Encoding, Cookie",
}

# Users' text cannot match, since its quotes are escaped.
_OWN_LINK = re.compile(r'\s(?:href|src|action|formaction)="(?=/(?!/))')

# Raw HTML stays text. Images are left as links, since they would come from another host.
_MARKDOWN = MarkdownIt("js-default").disable("image")


@lru_cache(maxsize=64)
def markdown(text: str) -> Markup:
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # a table's alignment, which the policy forbids
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def _moment(moment: datetime) -> Markup:
    text = clock.show(moment).replace(":00 UTC", " UTC")
    return Markup('<time datetime="{}">{}</time>').format(moment.isoformat("T", "seconds"), text)


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _number(value: float | None, digits: int = 5) -> str:
    return wording.number(value, digits).replace("-", "−")


def _assets_version() -> str:
    contents = b"".join(path.read_bytes() for path in sorted(STATIC.iterdir()))
    return hashlib.sha256(contents).hexdigest()[:10]


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(
    markdown=markdown,
    moment=_moment,
    percent=_percent,
    number=_number,
    counted=phrases.count,
    listing=phrases.listing,
    p_value=wording.p_value,
    shell=shlex.quote,
    span=wording.span,
)
_templates.globals.update(
    assets_version=_assets_version(), policy=POLICY, exported=False, posted=False
)


def render(template: str, /, **values: Any) -> Markup:
    return Markup(_templates.get_template(f"{template}.html").render(values))


@dataclass(frozen=True)
class Html:
    html: str
    _moved: dict[str, "Html"] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def body(self) -> bytes:
        return self.html.encode(errors="replace")

    @cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.body, compresslevel=6, mtime=0)

    @cached_property
    def etag(self) -> str:
        """Of the page itself: the competition's revision would tell of sealed test runs."""
        return f'W/"{hashlib.sha256(self.body).hexdigest()[:24]}"'

    def reply(self, request: Request, status: int = 200, *, private: bool = False) -> Response:
        """A `private` page is kept by no cache, so Back does not show it after signing out."""
        prefix = request.scope.get("app_root_path")
        return (self._under(prefix) if prefix else self)._reply(request, status, private)

    def _under(self, prefix: str) -> "Html":
        if prefix not in self._moved:
            self._moved[prefix] = Html(_OWN_LINK.sub(rf"\g<0>{prefix}", str(self.html)))
        return self._moved[prefix]

    def _reply(self, request: Request, status: int, private: bool) -> Response:
        headers = {**HEADERS, "Cache-Control": "no-store" if private else "no-cache"}
        if status == 200 and request.method == "GET":
            headers["ETag"] = self.etag
            if request.headers.get("if-none-match") == self.etag:
                return Response(status_code=304, headers=headers)
        if "gzip" not in request.headers.get("accept-encoding", ""):
            return Response(self.body, status, headers, "text/html")
        return Response(self.gzipped, status, {**headers, "Content-Encoding": "gzip"}, "text/html")
