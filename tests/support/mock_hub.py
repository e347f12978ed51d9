"""A model hub and its CDN on loopback, which answer as huggingface.co does and fail when told to."""

import contextlib
import hashlib
import json
import re
import ssl
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

LISTING = "the list of files"  # what a request or a fault for it gives as its file
AT_ONCE = {"Retry-After": "0"}

RESOLVE = re.compile(r"/(?P<name>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<file>.+)")
STORED = re.compile(r"/(api/resolve-cache/models|cdn)/(?P<name>[^/]+/[^/]+)/(?P<revision>[^/]+)/(?P<file>.+)")
TREE = re.compile(r"/api/models/(?P<name>[^/]+/[^/]+)/tree/(?P<revision>[^/]+)")
ABOUT = re.compile(r"/api/models/(?P<name>[^/]+/[^/]+)(/revision/(?P<revision>[^/]+))?")


def is_large(file: str) -> bool:
    return file.endswith((".safetensors", ".gguf"))


def git_digest(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def etag(file: str, data: bytes) -> str:
    return hashlib.sha256(data).hexdigest() if is_large(file) else git_digest(data)


@dataclass
class Fault:
    """Spoils the next `times` answers that would have given a file's bytes, or its description for HEAD."""

    file: str
    method: str = "GET"
    times: int = 1
    code: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None  # in place of the file's own
    cut_after: int | None = None
    hold_after: int | None = None  # stay silent from there until Hub.release is set
    ignore_range: bool = False
    start: int | None = None  # of the bytes that are sent, in place of the start that was asked for


@dataclass
class Request:
    at_cdn: bool
    method: str
    file: str
    range: str | None
    authorization: str | None
    offered_bytes: bool = False


class Hub:
    def __init__(self, certificate: Path | None = None) -> None:
        self.commits: dict[tuple[str, str], dict[str, bytes]] = {}
        self.branches: dict[str, dict[str, str]] = {}  # of each model, with their commits
        self.renamed: dict[str, str] = {}
        self.gated: set[str] = set()
        self.private: set[str] = set()
        self.token = "hf_good"
        self.mirror = False  # answer directly, and with no error codes, as a caching proxy does
        self.lists_files = True
        self.faults: list[Fault] = []
        self.requests: list[Request] = []
        self.release = threading.Event()
        self.servers = [Server(self, False, certificate), Server(self, True, certificate)]
        self.url, self.cdn_url = (server.url for server in self.servers)

    def __enter__(self) -> "Hub":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.release.set()
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def publish(self, name: str, files: dict[str, bytes], branch: str = "main") -> str:
        commit = git_digest(f"{name} {len(self.commits)}".encode())
        self.commits[name, commit] = dict(files)
        self.branches.setdefault(name, {})[branch] = commit
        return commit

    def commit_of(self, name: str, revision: str) -> str | None:
        return revision if (name, revision) in self.commits else self.branches[name].get(revision)

    def downloads(self, file: str) -> list[str | None]:
        """The Range header of each request that reached the file's bytes."""
        return [r.range for r in self.requests if r.file == file and r.offered_bytes]

    def take_fault(self, method: str, file: str) -> Fault:
        for fault in self.faults:
            if (fault.method, fault.file) == (method, file) and fault.times > 0:
                fault.times -= 1
                return fault
        return Fault(file)


class Server(ThreadingHTTPServer):
    def __init__(self, hub: Hub, is_cdn: bool, certificate: Path | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.hub = hub
        self.is_cdn = is_cdn
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def log_message(self, *_: object) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError, ssl.SSLError):  # clients are stopped on purpose
            super().handle()

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_GET(self) -> None:
        self.hub = self.server.hub
        path = self.path.partition("?")[0]
        self.record = Request(
            self.server.is_cdn,
            self.command,
            LISTING if ABOUT.fullmatch(path) else unquote(path.rpartition("/")[2]),
            self.headers["Range"],
            self.headers["Authorization"],
        )
        self.hub.requests.append(self.record)
        if match := STORED.fullmatch(path):
            self.send_file(match["name"], match["revision"], unquote(match["file"]))
        elif match := RESOLVE.fullmatch(path):
            self.resolve(match["name"], unquote(match["revision"]), unquote(match["file"]))
        elif match := TREE.fullmatch(path):
            self.send_tree(match["name"], unquote(match["revision"]))
        elif self.hub.lists_files and (match := ABOUT.fullmatch(path)):
            self.send_about(match["name"], unquote(match["revision"] or "main"))
        else:
            self.answer(404, {})

    def answer(
        self, code: int, headers: dict[str, str], body: bytes = b"", fault: Fault | None = None
    ) -> None:
        fault = fault or Fault("")
        if fault.code:
            code, headers, body = fault.code, {}, b"<html>Something went wrong</html>"
        self.send_response(code)
        for key, value in ({"Content-Length": str(len(body))} | headers | fault.headers).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        if fault.hold_after is not None:
            self.wfile.write(body[: fault.hold_after])
            self.hub.release.wait(60)
            body = body[fault.hold_after :]
        self.wfile.write(body[: fault.cut_after])
        self.close_connection |= fault.cut_after is not None

    def refusal(self, name: str, revision: str) -> tuple[int, dict[str, str]] | None:
        hub = self.hub
        given = self.record.authorization
        known = given == f"Bearer {hub.token}"
        if hub.mirror:
            return None if name in hub.branches else (403, {})
        if given and not known:
            return 401, {"X-Error-Message": "Invalid credentials in Authorization header"}
        if name not in hub.branches or (name in hub.private and not known):
            return (404, {"X-Error-Code": "RepoNotFound"}) if known else (401, {})
        if name in hub.gated and self.record.file != LISTING:
            return 403 if known else 401, {"X-Error-Code": "GatedRepo"}
        if not hub.commit_of(name, revision):
            return 404, {"X-Error-Code": "RevisionNotFound"}
        return None

    def resolve(self, name: str, revision: str, file: str) -> None:
        hub = self.hub
        if name in hub.renamed:
            return self.answer(307, {"Location": f"/{hub.renamed[name]}/resolve/{revision}/{file}"})
        if refusal := self.refusal(name, revision):
            return self.answer(*refusal, b"No entry")
        commit = hub.commit_of(name, revision) or hub.branches[name]["main"]
        data = hub.commits[name, commit].get(file)
        if data is None:
            headers = {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
            return self.answer(404, {} if hub.mirror else headers, b"Entry not found")
        if hub.mirror:
            return self.send_file(name, commit, file)

        headers = {"X-Repo-Commit": commit, "X-Linked-Etag": f'"{etag(file, data)}"'}
        if is_large(file):
            headers["Location"] = f"{hub.cdn_url}/cdn/{name}/{commit}/{quote(file)}?signature=1"
            headers["X-Linked-Size"] = str(len(data))
        else:
            headers["Location"] = f"/api/resolve-cache/models/{name}/{commit}/{quote(file)}"
        fault = hub.take_fault("HEAD", file) if self.command == "HEAD" else None
        return self.answer(302 if is_large(file) else 307, headers, b"Redirecting", fault)

    def send_file(self, name: str, commit: str, file: str) -> None:
        data = self.hub.commits[name, commit][file]
        headers = {"X-Repo-Commit": commit, "ETag": f'"{etag(file, data)}"'}
        if self.server.is_cdn:
            headers = {"ETag": f'"{"0" * 64}"'}  # a CDN's own etag is no checksum of the file
        if self.command == "HEAD" and not self.hub.mirror:
            return self.answer(200, headers, data)

        self.record.offered_bytes = self.command == "GET"
        fault = self.hub.take_fault(self.command, file)
        data = data if fault.body is None else fault.body
        if not self.record.range or fault.ignore_range:
            return self.answer(200, headers, data, fault)
        start = int(self.record.range.removeprefix("bytes=").removesuffix("-"))
        start = start if fault.start is None else fault.start
        if start >= len(data):
            return self.answer(416, {})
        headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        return self.answer(206, headers, data[start:], fault)

    def send_json(self, value: object, fault: Fault | None = None) -> None:
        body = fault.body if fault and fault.body else json.dumps(value).encode()
        self.answer(200, {"Content-Type": "application/json"}, body, fault)

    def send_about(self, name: str, revision: str) -> None:
        if name in self.hub.renamed:
            return self.answer(307, {"Location": self.path.replace(name, self.hub.renamed[name])})
        if refusal := self.refusal(name, revision):
            return self.answer(*refusal, b"No entry")
        commit = self.hub.commit_of(name, revision) or self.hub.branches[name]["main"]
        siblings = [{"rfilename": file} for file in self.hub.commits[name, commit]]
        about = {"id": name, "sha": commit, "siblings": siblings}
        return self.send_json(about, self.hub.take_fault("GET", LISTING))

    def send_tree(self, name: str, revision: str) -> None:
        entries = []
        for file, data in self.hub.commits[name, self.hub.commit_of(name, revision)].items():
            entry = {"type": "file", "path": file, "size": len(data), "oid": git_digest(data)}
            if is_large(file):
                entry["lfs"] = {"oid": etag(file, data), "size": len(data), "pointerSize": 134}
            entries.append(entry)
        self.send_json(entries)


class RefusingProxy(ThreadingHTTPServer):
    """Answers every request with one code, and passes none on."""

    def __init__(self, code: int) -> None:
        self.methods: list[str] = []
        methods = self.methods

        class Refuser(BaseHTTPRequestHandler):
            def refuse(self) -> None:
                methods.append(self.command)
                self.send_response_only(code)
                self.send_header("Proxy-Authenticate", 'Basic realm="office"')
                self.send_header("Content-Length", "0")
                self.end_headers()

            do_CONNECT = do_GET = do_HEAD = refuse

        super().__init__(("127.0.0.1", 0), Refuser)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
