"""Stream URLs, and how to mention one without giving away its password."""

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]{0,30}://"


def is_url(spec: object) -> bool:
    return isinstance(spec, str) and re.match(_SCHEME, spec) is not None


def public_name(spec: object) -> str:
    """`spec` as a message may show it. A URL keeps only its scheme and host: cameras take passwords in paths too."""
    if not is_url(spec):
        return str(spec)
    scheme, rest = str(spec).split("://", 1)
    login, _, place = rest.rpartition("@")
    host = re.match(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:\d+)?(?=[/?#]|$)", place)
    # After a "=", the last "@" may be part of a password in the path, and what follows it no host.
    return f"{scheme}://{host[0]}/..." if host and "=" not in login else f"{scheme}://..."


def hide_secrets(text: str) -> str:
    """`text` with every URL that could hold a login, by its "@" or "=", cut down by `public_name`."""
    return re.sub(_SCHEME + r"\S*[@=]\S*", lambda url: public_name(url[0]), text)
