"""Reads and posts the server's pages as a browser would, without one."""

import html
import re
from html.parser import HTMLParser
from urllib.parse import urlsplit

import httpx


class Browser(httpx.Client):
    def __init__(self, host, token=None):
        super().__init__(base_url=host.url, timeout=120, verify=False)
        if token:
            assert self.post("/sign-in", data={"token": token}).status_code == 303

    def page(self, path, **query):
        response = self.get(path, params=query or None)
        assert response.status_code == 200, text_of(response.text)
        return response.text

    def submit(self, path, files=None, headers=None, **fields):
        """Post a form of this session's."""
        key = re.search(r'name="form_key" value="(\w+)"', self.page("/"))[1]
        return self.post(path, data={"form_key": key, **fields}, files=files, headers=headers)

    def form(self, page, button):
        """The form with that button, before anything is typed. `page` may be an address."""
        response = self.get(page) if isinstance(page, str) else page
        found = [form for form in _Forms(response).forms if form.has(button)]
        assert found, text_of(response.text)
        return found[0]

    def fill(self, form, files=None, **typed):
        return self.post(form.action, data=form.fields | typed, files=files)

    def crawl(self, start):
        """Every page that links lead to from `start`, by its address."""
        pages, waiting = {}, [start]
        while waiting:
            if (address := waiting.pop()) not in pages:
                pages[address] = self.get(address)
                waiting += [
                    link for link in links_in(pages[address].text) if link.startswith(start)
                ]
        return pages


class Form:
    def __init__(self, action):
        self.action, self.fields, self.buttons = action, {}, []

    def has(self, button):
        return any(label.startswith(button) for label in self.buttons)


class _Forms(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.forms, self._path = [], urlsplit(str(response.url)).path
        self._inside = self._name = None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given, self._inside = dict(attributes), tag
        self._name = given.get("name", self._name if tag == "option" else None)
        if tag == "form":
            self.forms.append(Form(given.get("action", self._path)))
        elif not self._name or given.get("type") in ("file", "checkbox") or tag == "meta":
            pass
        elif tag == "input" or (tag == "option" and "selected" in given):
            self.forms[-1].fields[self._name] = given.get("value", "")
        elif tag == "option":
            self.forms[-1].fields.setdefault(self._name, given["value"])

    def handle_data(self, text):
        if self._inside == "button" and self.forms:
            self.forms[-1].buttons.append(text)
        elif self._inside == "textarea":
            self.forms[-1].fields[self._name] = text.removeprefix("\n")
        self._inside = None


def links_in(page):
    found = re.findall(r'(?:href|src)="([^"#]+)', page)
    return [html.unescape(link) for link in found]


def text_of(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
