"""Keeps passwords, tokens and keys out of messages, tags and reports."""

import os
import re

_HIDDEN = "***"
_SECRET_NAME = re.compile("PASSWORD|SECRET|TOKEN|ACCESS_KEY|API_KEY", re.IGNORECASE)
# Anything shorter would also match ordinary words and numbers.
_SHORTEST_SECRET = 6
_USER_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]+(?=@)")
_SECRET_IN_QUERY = re.compile(
    r"([?&;][\w-]{0,30}(?:password|pwd|secret|token|key|sig|signature|credential)=)[^&;\s'\"]+",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    """`text` without the credentials in its addresses, or those in the environment."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name):
            text = text.replace(value, _HIDDEN)
    return _SECRET_IN_QUERY.sub(rf"\1{_HIDDEN}", _USER_IN_ADDRESS.sub(_HIDDEN, text))
