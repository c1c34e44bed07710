"""Stands in for github.com and docs.example.com on loopback, and prints its port."""
import http.server
import os
import ssl
import subprocess
import sys

certificate, key, repositories = sys.argv[1:]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Host"] != "github.com":
            reply = b"\r\nThe documentation.\n"
        elif "Authorization" in self.headers:
            reply = self.git()
        else:
            self.send_error(401)
            return
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)
        self.connection.unwrap()

    do_POST = do_GET

    def git(self):
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": repositories,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "you",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return subprocess.run(["git", "http-backend"], env=variables, input=body, stdout=subprocess.PIPE).stdout


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(certificate, key)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
