"""A loopback mock of the Flickr and Openverse APIs that serves synthetic search results."""

import json
import re
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

API_KEY = "0123456789abcdef0123456789abcdef"
PICTURE_BYTES = (Path(__file__).parents[1] / "assets" / "samples" / "cat.jpg").read_bytes()


def match_simple_query(query, texts, default_operator):
    """Return whether any of `texts` satisfies `query`, as Elasticsearch's simple_query_string does.

    Terms and quoted phrases combine from the left, with AND after `+`, else `default_operator`.
    """
    token_lists = [f" {' '.join(re.findall(r'\w+', (text or '').lower()))} " for text in texts]
    result, operator = None, default_operator
    for term in re.findall(r'"[^"]*"|\+|[^\s+"]+', query.lower()):
        if term == "+":
            operator = all
            continue
        words = re.findall(r"\w+", term)
        phrases = [" ".join(words)] if term.startswith('"') else words
        is_match = default_operator(
            any(f" {phrase} " in tokens for tokens in token_lists) for phrase in phrases
        )
        result = is_match if result is None else operator([result, is_match])
        operator = default_operator
    return bool(result)


def match_openverse_query(query, result):
    """Apply the filters of Openverse's `build_search_query` to `result`."""
    for name in ("source", "license"):
        if name in query and result[name] not in query[name].split(","):
            return False
    tags = [tag["name"] for tag in result["tags"] or ()]
    if "q" in query:
        return match_simple_query(query["q"], [result["title"], *tags], all)
    fields = {"creator": [result["creator"]], "title": [result["title"]], "tags": tags}
    return all(match_simple_query(query[name], fields[name], any) for name in fields.keys() & query)


class PhotoServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, total=30, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.total, self.delay = total, delay
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "MEDIATABLE_FLICKR_URL": f"{self.url}/rest",
            "MEDIATABLE_OPENVERSE_URL": f"{self.url}/images",
            "NO_PROXY": "127.0.0.1",
        }
        self.response_overrides = defaultdict(list)
        """Per path, a queue of overrides: (status, headers, body), or a delay in seconds."""
        self.field_overrides = defaultdict(dict)
        """Per photo index, the fields to override in search results."""
        self.requests, self.connections = [], set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Ignore connection errors: tests disconnect clients deliberately."""

    def get_queries(self, path_prefix):
        """Return the query of each request whose path starts with `path_prefix`."""
        return [query for path, query in self.requests if path.startswith(path_prefix)]

    def make_flickr_response(self, query):
        if query["method"] != "flickr.photos.search":
            if query.get("username") == "nobody":
                return {"stat": "fail", "code": 1, "message": "User not found"}
            return {"user": {"id": "1@N01"}, "stat": "ok"}
        max_upload_date = int(query.get("max_upload_date", 10**9))
        indices = [index for index in range(self.total) if 10**9 - index // 3 <= max_upload_date]
        page_size, page = int(query["per_page"]), int(query["page"])
        start_index = min((page - 1) * page_size, 4000 - page_size)
        photos = [
            {
                "id": str(1000 + index),
                "owner": "1@N01",
                "ownername": "Example Owner",
                "title": f"Photo {index}",
                "license": "4" if index % 2 else 9,
                "dateupload": str(10**9 - index // 3),
                "datetaken": "2011-11-05 15:54:37",
                "datetakenunknown": "0",
                "tags": "harbour boats",
                "url_m": f"{self.url}/photo/{index}.jpg",
                "url_l": f"{self.url}/photo/{index}_b.jpg",
            }
            | self.field_overrides[index]
            for index in indices[start_index : start_index + page_size]
        ]
        page_count = -(-len(indices) // page_size)
        return {
            "photos": {
                "page": page,
                "pages": page_count,
                "perpage": page_size,
                "total": str(len(indices)),
                "photo": photos,
            },
            "stat": "ok",
        }

    def make_openverse_response(self, query):
        page = int(query["page"])
        results = [
            {
                "id": f"made-up-{index}",
                "title": f"Photo {index}",
                "url": f"{self.url}/photo/{index}_b.jpg",
                "foreign_landing_url": f"https://www.flickr.com/photos/1@N01/{1000 + index}",
                "creator": "Example Owner",
                "license": "by-sa",
                "license_version": "2.0",
                "tags": [{"name": name, "accuracy": None} for name in ("harbour", "boats")],
                "source": "flickr",
            }
            | self.field_overrides[index]
            for index in range(self.total)
        ]
        results = [result for result in results if match_openverse_query(query, result)]
        result_count = min(len(results), 240)
        return {
            "result_count": result_count,
            "page_count": -(-result_count // 20),
            "page_size": 20,
            "page": page,
            "results": results[(page - 1) * 20 : page * 20],
        }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        self.route_request(self.path, self.rfile.read(int(self.headers["Content-Length"])).decode())

    def do_GET(self):
        self.route_request(urlsplit(self.path).path, urlsplit(self.path).query)

    def route_request(self, path, query_string):
        server, query = self.server, dict(parse_qsl(query_string))
        server.requests.append((path, query))
        server.connections.add(self.client_address)
        override = (
            server.response_overrides[path].pop(0)
            if server.response_overrides[path]
            else server.delay
        )
        if isinstance(override, tuple):
            return self.write_response(*override)
        time.sleep(override)
        if path == "/rest":
            if API_KEY not in self.headers["Authorization"]:
                return self.write_response(
                    200, {}, {"stat": "fail", "code": 100, "message": self.headers["Authorization"]}
                )
            return self.write_response(200, {}, server.make_flickr_response(query))
        if path == "/images":
            is_within_limits = int(query["page_size"]) <= 20 and int(query["page"]) <= 12
            return self.write_response(
                200 if is_within_limits else 401, {}, server.make_openverse_response(query)
            )
        return self.write_response(
            200, {"Content-Type": "image/jpeg"}, PICTURE_BYTES + path.encode()
        )

    def write_response(self, status, headers, body):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = "Content-Length" in headers
