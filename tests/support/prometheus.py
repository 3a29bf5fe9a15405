"""A real Prometheus."""

import json
from contextlib import contextmanager
from urllib.parse import urlencode

import yaml

from tests.support.metrics import fetch
from tests.support.programs import free_port, need, running, until


@contextmanager
def prometheus(folder, jobs, rules=(), **more):
    """Gives a function from PromQL to a list of labels and values."""
    need("prometheus")
    folder.mkdir(exist_ok=True)
    often = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": often, "scrape_configs": jobs, "rule_files": list(map(str, rules))}
    config |= more
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"

    def query(expression):
        answer = json.loads(
            fetch(f"http://{address}/api/v1/query?{urlencode({'query': expression})}")
        )
        return [(row["metric"], float(row["value"][1])) for row in answer["data"]["result"]]

    query.url = f"http://{address}"
    with running(
        "prometheus",
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address={address}",
        "--enable-feature=exemplar-storage",
    ):
        until(lambda: fetch(f"http://{address}/-/ready"))
        yield query


def job(name, port, **labels):
    return {
        "job_name": name,
        "static_configs": [{"targets": [f"127.0.0.1:{port}"], "labels": labels}],
    }
