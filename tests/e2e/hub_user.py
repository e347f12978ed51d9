"""The program, as run by someone who downloads from a mock hub."""

import os
import subprocess
import sys
import time
from pathlib import Path

from mock_hub import Hub, etag

NAME = "acme/tiny"


def wait_until(condition) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class User:
    """Someone with a home folder of their own, and none of this machine's hub settings."""

    def __init__(self, longwave, hub: Hub, home: Path) -> None:
        self.longwave = longwave
        self.hub = hub
        self.home = home
        self.cache = home / ".cache/huggingface/hub"
        self.model = self.cache / "models--acme--tiny"
        prefixes = ("HF_", "HUGGING", "TRANSFORMERS_", "XDG_", "CURL_CA", "REQUESTS_CA", "SSL_CERT")
        self.unset = {name for name in os.environ if name.startswith(prefixes)}
        self.env = {"HOME": str(home), "HF_ENDPOINT": hub.url, "no_proxy": "*", "NO_PROXY": "*"}

    def variables(self) -> dict[str, str]:
        """To be added to the environment."""
        return dict.fromkeys(self.unset, "") | self.env

    def run(
        self, *args: object, check: bool = True, stdin: str = "", **env: str
    ) -> subprocess.CompletedProcess:
        return self.longwave(*args, stdin=stdin, env=self.variables() | env, check=check)

    def pull(self, name: str = NAME, *args: str, **env: str) -> Path:
        return Path(self.run("pull", "-m", name, *args, **env).stdout.decode().strip())

    def fail_to_pull(self, name: str = NAME, *args: str, **env: str) -> str:
        """The last line of the failure, after checking that it left nothing false in the cache."""
        result = self.run("pull", "-m", name, *args, check=False, **env)
        assert (result.returncode, result.stdout) == (1, b"")
        self.check_cache()
        return result.stderr.decode().splitlines()[-1]

    def check_cache(self) -> None:
        links = [path for path in self.cache.glob("*/snapshots/**/*") if not path.is_dir()]
        for link in links:
            assert link.resolve().name == etag(link.name, link.read_bytes())
        linked = {link.resolve() for link in links}
        assert {blob.resolve() for blob in self.cache.glob("*/blobs/*") if not blob.suffix} == linked

    def whole_env(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name not in self.unset} | self.env

    def start_pull(self, **options):
        return self.longwave.start("pull", "-m", NAME, env=self.whole_env(), **options)

    def python(self, expression: str, **env: str) -> str:
        """Evaluates it with the Python client, in a process of its own since that reads its settings once."""
        script = f"import huggingface_hub as hf; print({expression})"
        env = self.whole_env() | {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"} | env
        return subprocess.check_output(
            [sys.executable, "-c", script], env=env, text=True, timeout=120
        ).strip()

    def partial(self, digest: str) -> Path:
        return self.model / f"blobs/{digest}.incomplete"

    def wait_for_partial(self, digest: str, size: int) -> None:
        wait_until(lambda: self.partial(digest).exists() and self.partial(digest).stat().st_size == size)
