"""Reads and posts the server's pages as a browser would, without one."""

import html
import re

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


def links_in(page):
    found = re.findall(r'(?:href|src)="([^"#]+)', page)
    return [html.unescape(link) for link in found]


def text_of(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
