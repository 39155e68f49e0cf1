"""Serve decisions over HTTP, with a console for approvers and auditors.

examples:
  guardrails token add support-agent --can decide
  guardrails serve --policy policies/ --tools tools.json --port 8080
  guardrails serve --policy policies/ --state redis://cache/0 --workers 4 --host 0.0.0.0 --allow-host guard.example.com

Every request needs a token, even on loopback. The policies are reloaded when their files change.
"""

import argparse
import gc
import signal
import ssl
import sys
from collections.abc import Callable
from functools import partial
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any

from guardrails.audit.layout import DEFAULT_NAME
from guardrails.cli import FINE, CommandError
from guardrails.cli.commands.token import add_storage, home_of
from guardrails.cli.host_setup import print_notice
from guardrails.cli.options import add_application, application, require_sources
from guardrails.engine.storage import STATE_FILE
from guardrails.extras import require
from guardrails.guard import Guard
from guardrails.home import home_folder

if TYPE_CHECKING:
    from guardrails.server.app import Application

DEFAULT_PORT = 8080


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--policy", action="append", required=True, metavar="P", help="a file, a folder or pack:NAME; may be repeated")
    add("--port", type=int, default=DEFAULT_PORT, help=f"0 takes a free one (default: {DEFAULT_PORT})")
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (default: 127.0.0.1)")
    add("--allow-host", action="append", default=[], metavar="NAME", help="a DNS name by which clients reach it")
    add("--workers", type=int, default=1, metavar="N", help="processes (default: 1)")
    add("--tls", nargs=2, metavar=("CERTIFICATE", "KEY"), help="serve HTTPS, with these PEM files")
    add("--no-log", action="store_true", help="keep no decision log")
    add("--no-metrics", action="store_true", help="measure nothing, and do not serve /metrics")
    add("--revision", metavar="LABEL", help="labels the policies in the log and the metrics")
    add_storage(parser)
    add_application(parser)
    add = parser.add_argument_group("signing in with an identity provider").add_argument
    add("--jwt-keys", metavar="JWKS", help="its public keys: an https:// URL or a file")
    add("--jwt-issuer", metavar="ISS", help="the `iss` that a JWT must have")
    add("--jwt-audience", metavar="AUD", help="the `aud` that a JWT must have")
    add("--jwt-can", action="append", metavar="PERMISSION[:CLAIM=VALUE]", help="such as approve:groups=managers")
    add("--jwt-header", metavar="NAME", help="the header in which a proxy sends the JWT (default: Authorization)")


def run(options: argparse.Namespace, on_listening: Callable[[str], None] | None = None) -> int:
    require_server()
    from guardrails.server import listener

    require_sources(options.policy)
    if options.workers < 1:
        raise CommandError("--workers must be at least 1")
    app = make_app(options)  # here too with several workers, so that a mistake is reported once
    if not (options.jwt_keys or app.service.access.tokens.all()):
        print_notice("warning: there are no tokens yet; make one with `guardrails token add NAME --can decide`")
    factory: Any = partial(make_app, options) if options.workers > 1 else lambda: app
    tls = dict(zip(("ssl_certfile", "ssl_keyfile"), options.tls or (), strict=False))
    config = listener.configure(factory, workers=options.workers, **tls)
    try:
        if tls:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*options.tls)
    except OSError as error:
        raise CommandError(f"--tls takes a certificate and its key, as PEM files: {error}") from None
    if options.workers > 1:
        app.service.guard.close()
    with listener.listen(options.host, options.port) as listening:
        address, port = listening.getsockname()[:2]
        if not (tls or ip_address(address).is_loopback):
            print_notice("warning: tokens cross the network in clear; use --tls, or a proxy that ends TLS")
        url = f"{'https' if tls else 'http'}://{f'[{address}]' if ':' in address else address}:{port}"
        # Uvicorn raises the signal again once it has shut down.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(FINE))
        print_notice(f"guardrails: serving {url}; the log and state are in {home_of(options)}")
        if on_listening is not None:
            on_listening(url)
        listener.serve(config, listening)
    return FINE


def require_server() -> None:
    for module in ("uvicorn", "httptools", "starlette", "jwt", "prometheus_client"):
        require(module, extra="server")


def make_app(options: argparse.Namespace) -> "Application":
    from guardrails.server.access import Access
    from guardrails.server.app import Application
    from guardrails.server.identity_provider import IdentityProvider
    from guardrails.server.messages import Service
    from guardrails.server.metrics import new_provider
    from guardrails.server.tokens import Tokens

    jwt = options.jwt_keys, options.jwt_issuer, options.jwt_audience, options.jwt_can
    if (any(jwt) or options.jwt_header) and not all(jwt):
        raise CommandError("--jwt-keys, --jwt-issuer, --jwt-audience and --jwt-can go together")
    provider = IdentityProvider(*jwt, options.jwt_header) if all(jwt) else None
    home = home_folder(home_of(options))
    log = None if options.no_log else home / DEFAULT_NAME
    state = options.state or home / STATE_FILE
    meters, registry = (None, None) if options.no_metrics else new_provider()
    settings: dict[str, Any] = application(options) | {"revision": options.revision, "metrics": meters}
    guard = Guard.load(*options.policy, audit=log, state=state, watch=True, **settings)
    access = Access(Tokens(home, options.state), options.allow_host, provider)
    gc.freeze()  # or each full collection searches all the imported modules, and delays the requests behind it
    return Application(Service(guard, access, log, registry))
