"""Read exposed metrics."""

import math
import urllib.error
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import SIDECAR, sh
from tests.support.workload import series


class Metrics(dict):
    """Values by series. `metrics("pods", phase="Running")` sums those that match, or is None."""

    def __init__(self, text):
        self.samples = [s for f in text_string_to_metric_families(text) for s in f.samples]
        super().__init__((series(s.name, **s.labels), s.value) for s in self.samples)
        assert len(self) == len(self.samples), "a series appears twice"

    def matching(self, name, /, **labels):
        names = (name, f"dranet_{name}")
        return [s for s in self.samples if s.name in names and labels.items() <= s.labels.items()]

    def __call__(self, name, /, **labels):
        found = self.matching(name, **labels)
        return sum(sample.value for sample in found) if found else None

    def differences(self, expected):
        """Against the workload's oracle: wrong values, and counts that it does not expect."""
        names = {key.partition("{")[0] for key in expected}
        keys = {*expected, *(key for key in self if key.partition("{")[0] in names)}
        pairs = {key: (self.get(key, 0), expected.get(key, 0)) for key in keys}
        return {k: pair for k, pair in pairs.items() if not math.isclose(*pair, abs_tol=1e-6)}

    def counters(self):
        ends = ("_total", "_count", "_bucket")
        return {key: value for key, value in self.items() if key.partition("{")[0].endswith(ends)}


def fetch(url, headers=None, context=None):
    request = urllib.request.Request(url, headers=headers or {})
    with urllib.request.urlopen(request, timeout=30, context=context) as response:
        return response.read()


def status(url, context=None, token=None):
    try:
        fetch(url, {"Authorization": f"Bearer {token}"} if token else {}, context)
    except urllib.error.HTTPError as refusal:
        return refusal.code
    return 200


def replay(*arguments, **options):
    output = sh(SIDECAR, "replay", *arguments, **options).stdout
    return Metrics(output if isinstance(output, str) else output.decode())
