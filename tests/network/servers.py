"""Servers on loopback for the box to reach: a web site, a company's proxy, and plain TCP."""

import hashlib
import socket
import socketserver
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from urllib.parse import urlsplit

PASSWORD = "s3cret/word"
TOKEN = b64encode(f"ann:{PASSWORD}".encode()).decode()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512

    def finish_request(self, request, address):
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) if self.tls else request as connection:
            self.RequestHandlerClass(connection, address, self)


@contextmanager
def serving(handler, tls=None, **attributes):
    """`handler` is called with each connection, its peer's address and the server."""
    with _Server(("127.0.0.1", 0), handler) as server:
        vars(server).update(tls=tls, seen=[], port=server.server_address[1], **attributes)
        server.endpoint = f"127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def unanswering(address=("127.0.0.1", 0)):
    """A port whose queue is full, so that a connection is neither made nor refused."""
    with socket.create_server(address, backlog=0) as server, socket.create_connection(server.getsockname()):
        yield server.getsockname()[1]


class Answering(BaseHTTPRequestHandler):
    def send(self, status, kind, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def echo(connection, _, server):
    """Sends back all that it gets, and a last word after the client's end."""
    server.seen.append(connection)
    pour(connection, connection)
    connection.sendall(b"bye")


def pour(source, sink):
    while data := source.recv(1 << 18):
        sink.sendall(data)


class Site(SimpleHTTPRequestHandler):
    """Serves `server.folder`, and answers a PUT with its hash."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, connection, address, server):
        super().__init__(connection, address, server, directory=server.folder)

    def parse_request(self):
        if sound := super().parse_request():
            self.server.seen.append((self.command, self.path, dict(self.headers)))
        return sound

    def do_PUT(self):
        self.answer(200, hashlib.sha256(self.rfile.read(int(self.headers["Content-Length"]))).hexdigest())

    def answer(self, status, text, headers=()):
        self.send_response(status)
        for header in (("Content-Length", len(text)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class CompanyProxy(Site):
    """Wants a password. Every tunnel leads to `server.tunnel_port`, and it serves plain requests itself."""

    def admits(self):
        if not (known := self.headers["Proxy-Authorization"] == f"Basic {TOKEN}"):
            self.answer(407, str(self.headers), [("Proxy-Authenticate", "Basic")])
        return known

    def do_GET(self):
        self.path = urlsplit(self.path).path
        if self.path == "/broken":
            self.answer(503, str(self.headers), [("X-Squid-Error", "ERR_CONNECT_FAIL")])
        elif self.admits():
            super().do_GET()

    def do_CONNECT(self):
        self.close_connection = True
        if self.admits():
            with socket.create_connection(("127.0.0.1", self.server.tunnel_port)) as origin:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=self.pour_until_the_end, args=(origin, self.connection), daemon=True).start()
                self.pour_until_the_end(self.connection, origin)

    def pour_until_the_end(self, source, sink):
        with suppress(OSError):
            pour(source, sink)
            sink.shutdown(socket.SHUT_WR)
