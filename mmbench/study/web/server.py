"""`study serve`: running the rating site and printing each rater's link."""

import errno
import ipaddress
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import uvicorn

from mmbench.errors import InputError
from mmbench.study.store import Study
from mmbench.study.web.app import rating_site

MAX_PORT = 65535
SHUTDOWN_SECONDS = 5


def serve(study: Study, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve the study until Ctrl-C. Port 0 picks a free port."""
    config = uvicorn.Config(
        rating_site(study),
        # A request's path holds a rater's token, so neither requests nor WebSockets are logged.
        access_log=False,
        ws="none",
        log_level="error",
        lifespan="off",
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        address, port = listener.getsockname()[:2]
        if warning := exposure_warning(address):
            print(warning, file=sys.stderr)
        width = max(len(rater.name) for rater in study.raters)
        for rater in study.raters:
            print(f"{rater.name:<{width}}  {base_url(host, port)}/r/{rater.token}", flush=True)
        print("Give each rater their own link only. Ctrl-C stops the server.", file=sys.stderr)
        server = uvicorn.Server(config)
        with ThreadPoolExecutor(1) as thread:  # in a notebook, this thread already runs a loop
            try:
                thread.submit(server.run, [listener]).result()
            finally:
                server.should_exit = True


def exposure_warning(address: str) -> str | None:
    if ipaddress.ip_address(address).is_loopback:
        return None
    return (
        f"Warning: {address} can be reached from other machines, and links, photos and answers "
        "travel unencrypted. Use a network that you trust, or put an HTTPS proxy in front."
    )


def base_url(host: str, port: int) -> str:
    if host in {"0.0.0.0", "::"}:  # a rater cannot open a wildcard address
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= MAX_PORT:
        raise InputError(f"a port is a number from 0 to {MAX_PORT}, not {port}")
    if not host.strip():  # which the system would take for every address
        raise InputError("the host is empty; name one, such as 127.0.0.1")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except TypeError:
        raise InputError(f"'{host}' is not a host's name or address") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"port {port} of {host} is in use; stop what listens there, or name another --port"
            ) from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None
