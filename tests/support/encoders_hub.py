"""The stand-in Hub, for a process that also loads encoders. They must be in the local cache already."""

import re
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from tests.support.hub import Failure, Hub

_MODEL_FILE = re.compile(r"/([^/]+/[^/]+)/resolve/[^/]+/(.+)")


class EncodersHub(Hub):
    def _route(self, method, path, *request):
        model_file = _MODEL_FILE.fullmatch(path)
        if not model_file and not path.startswith("/api/models/"):
            return super()._route(method, path, *request)
        cached = model_file and try_to_load_from_cache(*model_file.groups())
        if not isinstance(cached, str) or method != "HEAD":
            raise Failure(404, "EntryNotFound")
        commit = re.search(r"/snapshots/(\w+)/", cached)[1]
        return 200, b"", {"X-Repo-Commit": commit, "ETag": Path(cached).resolve().name}
