"""The application's side of a direct upload, on the standard library alone.

    blobtend serve --allowed-origins http://127.0.0.1:3000 &
    BLOBTEND_TOKEN=$(blobtend token create example --role writer) python3 app.py

The token stays here. The browser gets only links, and the image never passes through.
"""

import os
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

BLOBTEND = os.environ.get("BLOBTEND_URL", "http://127.0.0.1:8080")
TOKEN = os.environ["BLOBTEND_TOKEN"]
# A real application takes this from its session, and never from the request.
USER = "42"
FILES = {"/": ("index.html", "text/html"), "/upload.js": ("upload.js", "text/javascript")}


class Application(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path in FILES:
            name, media_type = FILES[self.path]
            self.answer(200, media_type, Path(__file__).with_name(name).read_bytes())
        elif self.path == "/avatar":
            self.ask_blobtend()
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        if re.fullmatch(r"/avatar/uploads(/[0-9a-f]{32}/complete)?", self.path):
            self.ask_blobtend()
        else:
            self.send_error(404)

    def ask_blobtend(self) -> None:
        url = f"{BLOBTEND}/v1/avatars/{USER}{self.path.removeprefix('/avatar')}"
        headers = {"Authorization": f"Bearer {TOKEN}", "On-Behalf-Of": USER}
        try:
            with urlopen(Request(url, headers=headers, method=self.command)) as answer:
                self.answer(answer.status, "application/json", answer.read())
        except HTTPError as problem:
            self.answer(problem.code, "application/problem+json", problem.read())

    def answer(self, status: int, media_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 3000
    server = ThreadingHTTPServer(("127.0.0.1", port), Application)
    print(f"Open http://127.0.0.1:{port}", flush=True)
    server.serve_forever()
