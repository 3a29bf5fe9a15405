"""The page at `/`: each source's state, and the summary that `report` prints."""

import time
from datetime import UTC, datetime
from html import escape

from sidecar import __version__
from sidecar.logs import printable
from sidecar.report import text
from sidecar.report.summary import summarise
from sidecar.sources.sidecar import Sidecar

_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .3rem 1rem .3rem 0; border-bottom: 1px solid #8884 }
pre, .note { background: #8881; padding: 1rem; overflow-x: auto }
.up { color: #18863b } .down { color: #d1242f; font-weight: 600 } .off, small { color: #888 }
"""


def _safe(foreign: str) -> str:
    return escape(printable(foreign))


def _row(name: str, state: str, worked: str, detail: str) -> str:
    return f'<tr><td>{name}<td class="{state}">{state}<td>{worked}<td>{_safe(detail)}'


def render(sidecar: Sidecar, banner: str) -> str:
    rows = [
        _row(
            source.name,
            "up" if source.up else "down",
            f"{time.time() - source.last_success:.0f} s ago" if source.last_success else "never",
            source.error or ("" if source.up else "starting"),
        )
        for source in sidecar.sources
    ]
    rows += [_row(name, "off", "", "no kubeconfig or service account") for name in sidecar.off]
    live = sidecar.settings
    notes = [
        banner,
        live.error and f"The settings file is refused: {live.error}",
        live.need_restart and f"A restart is needed to change {', '.join(live.need_restart)}.",
    ]
    summary = ""
    if sidecar.events and (published := sidecar.events.published):
        drawn = text.render(summarise(published.view, datetime.now(UTC)), 96)
        summary = f"<h2>Summary</h2><pre>{escape(drawn)}</pre>"
    return f"""<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><meta http-equiv="refresh" content="5">
<title>dranet-sidecar</title><style>{_STYLE}</style>
<h1>dranet-sidecar <small>{__version__} {_safe(live.current.node_name or "")}</small></h1>
{"".join(f'<p class="note">{_safe(note)}' for note in notes if note)}
<p><a href="metrics">Metrics</a> · <a href="healthz">Health</a>
<h2>Sources</h2><table><tr><th>Source<th>State<th>Last worked<th>Detail{"".join(rows)}</table>
{summary}</html>"""
