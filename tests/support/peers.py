"""node_exporter, as a check on our values and as the benchmark's peer."""

from contextlib import contextmanager

from tests.support.metrics import fetch
from tests.support.programs import free_port, need, running, until


@contextmanager
def node_exporter(*flags):
    need("prometheus-node-exporter")
    address = f"127.0.0.1:{free_port()}"
    collectors = [f"--collector.{name}" for name in ("netdev", "netclass", "infiniband")]
    with running(
        "prometheus-node-exporter",
        *("--collector.disable-defaults", *collectors, "--web.disable-exporter-metrics"),
        *(f"--web.listen-address={address}", *flags),
    ) as process:
        process.url = f"http://{address}/metrics"
        until(lambda: fetch(process.url))
        yield process
