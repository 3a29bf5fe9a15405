"""A running `dranet-sidecar run`."""

import subprocess

import yaml

from tests.support.metrics import Metrics, fetch
from tests.support.programs import SIDECAR, free_port, until

SOURCES = 11  # all that a node has
QUICK = {
    "links": {"poll_seconds": 0.1},
    "rdma": {"poll_seconds": 0.1},
    "api": {"max_backoff_seconds": 0.5},
}


class Sidecar:
    def __init__(self, folder, *flags, prefix=(), env=None, settings=QUICK, **more):
        folder.mkdir(parents=True, exist_ok=True)
        self.events, self.config = folder / "log/events.jsonl", folder / "config.yaml"
        self.events.parent.mkdir(exist_ok=True)
        self._stderr, self._env = folder / "stderr", env
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._settings = {"events": str(self.events), "listen": f"127.0.0.1:{self.port}"}
        self.configure(**settings | more)
        self.command = [*prefix, SIDECAR, "run", "--config", self.config, *flags]
        self.process = None

    def configure(self, **settings):
        self._settings |= {k: str(v) if hasattr(v, "exists") else v for k, v in settings.items()}
        new = self.config.with_suffix(".new")
        new.write_text(yaml.safe_dump(self._settings))
        new.replace(self.config)

    def start(self):
        with self._stderr.open("a") as stderr:
            self.process = subprocess.Popen(
                list(map(str, self.command)), stderr=stderr, env=self._env
            )
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.kill()

    def write(self, data):
        with self.events.open("ab") as log:
            log.write(data)

    @property
    def log(self):
        return self._stderr.read_text()

    def scrape(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"the sidecar exited:\n{self.log}")
        return Metrics(fetch(f"{self.url}/metrics").decode())

    def wait(self, name, value, /, **labels):
        """The first scrape in which the series have this sum; None waits until they are gone."""

        def reached():
            metrics = self.scrape()
            found = metrics(name, **labels)
            assert found == value, f"{name}{labels} is {found}, not {value}\n{self.log}"
            return metrics

        return until(reached)
