"""The dashboard's queries, as Grafana would send them."""

import json
import re

from tests.support.manifests import MANIFESTS

DASHBOARD = json.loads((MANIFESTS / "chart/files/dashboard.json").read_text())


def queries(title=None, **variables):
    """Of one panel, or of all panels and variables."""
    panels = (panel for panel in DASHBOARD["panels"] if title in (None, panel["title"]))
    found = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    for variable in () if title else DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            asked = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"])
            found.append(f"count by ({asked[2]}) ({asked[1]})")
    values = {"__rate_interval": "1m", "__range": "3h", "pod": ".*", "device": ".*"} | variables
    return [re.sub(r"\$(\w+)", lambda name: values[name[1]], query) for query in found]
