"""Keeps tokens out of text that is shown or logged."""

import re


def without_tokens(text: str) -> str:
    """Also hides one that was cut short."""
    return re.sub("bt_[0-9a-f]{8,}", "[token]", text)
