"""Small servers on loopback, which stand for a database, a registry and a company's proxy."""

import socketserver
import threading
from base64 import b64encode
from contextlib import contextmanager


@contextmanager
def serving(answer, host="127.0.0.1"):
    """Yield the port of a server that hands each connection's reader and writer to `answer`."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            answer(self.rfile, self.wfile)

    with socketserver.ThreadingTCPServer((host, 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def greet(reader, writer):
    writer.write(b"hello\n")


def company_proxy(login, asked):
    """Wants a login, notes each request's first line in `asked`, and answers for every host itself."""

    def answer(reader, writer):
        head = list(iter(reader.readline, b"\r\n"))
        if not any(b64encode(login.encode()) in line for line in head):
            writer.write(b"HTTP/1.1 407 Who are you\r\n\r\n")
            return
        asked.append(head[0].decode().rpartition(" ")[0])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\nhello\n")

    return answer


def reaches(port, host="127.0.0.1"):
    """A shell line that exits 0 if a greeting comes from there."""
    return f"python3 -c 'import socket; assert socket.create_connection((\"{host}\", {port}), 5).recv(9)'"
