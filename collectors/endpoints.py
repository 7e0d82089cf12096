"""One spelling for a network target: lower-case `host:port`, with IPv6 in brackets."""


def endpoint(host: str, port: int | str | None) -> str:
    host = host.strip("[]").lower().removesuffix(".")
    if ":" in host:
        host = f"[{host}]"
    return host if port is None else f"{host}:{port}"


def split_endpoint(target: str) -> tuple[str, int | None]:
    """Take the port off a target. The proxy logs IPv6 bare, so the last colon decides."""
    host, colon, port = target.rpartition(":")
    if colon and port.isascii() and port.isdigit() and len(port) <= 5:
        return host, int(port)
    return target, None


def normalise(target: str) -> str:
    return endpoint(*split_endpoint(target))
