"""The review page over HTTP: on loopback, behind a token, and closed to other sites."""

import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from pgmatch.database.connection import Database
from pgmatch.errors import PgmatchError
from pgmatch.web.rendering import render
from pgmatch.web.reviewing import Review
from pgmatch.web.routes import routes
from pgmatch.web.versions import Overtaken

HOST = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@contextmanager
def serving(database: Database, name: str, port: int) -> Iterator[tuple[BaseWSGIServer, str]]:
    """A server that is listening, and its address with the token. When the block ends, so does the work in hand."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise PgmatchError(f"Port {port} cannot be used: {cause}. Choose another with --port.") from error
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # its log of requests would show the token
    token = secrets.token_urlsafe(24)
    with listener:
        review = Review(database, name)
        server = make_server(HOST, port, create_app(review, token), threaded=True, fd=listener.fileno())
    try:
        yield server, f"http://{HOST}:{server.port}/?token={token}"
    finally:
        server.server_close()
        if review.background:
            review.background.finish()


def create_app(review: Review, token: str) -> Flask:
    app = Flask(__name__, static_folder="templates/static")
    app.name = "review"  # names its logger; under `pgmatch`, a fault would be printed without its traceback
    # Any other name may be an attacker's, made to resolve to this machine.
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]

    @app.before_request
    def admit() -> None:
        # No cookie holds the token, because a browser would send it to every other port of this machine.
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the address that `pgmatch review` printed, with its token.")
        site, origin = request.headers.get("Sec-Fetch-Site", "none"), request.origin
        if site not in ("none", "same-origin") or origin not in (None, f"http://{request.host}"):
            abort(403, "Requests from other sites are refused. Paste the address into the address bar.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(PgmatchError)
    def refused(error: PgmatchError) -> Response:
        return Response(str(error), 409, mimetype="text/plain")

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.errorhandler(Overtaken)
    def overtaken(refusal: Overtaken) -> dict[str, str]:
        return {"refused": str(refusal)}

    @app.get("/")
    def page() -> str:
        return render("review.html", name=review.name, token=token)

    app.register_blueprint(routes(review))
    return app
