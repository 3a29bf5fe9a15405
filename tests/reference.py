"""Generate the schemas and the reference tables from the code. With --check, only compare."""

import json
import re
import sys

import msgspec

from sidecar.checkpoint import schema as checkpoint
from sidecar.decode.events import KINDS, Written
from sidecar.kernel.vendors import EVENTS
from sidecar.kernel.vendors.table import Kind
from sidecar.metrics.catalog import SECTIONS
from sidecar.settings.model import NEED_RESTART, Settings
from tests.support.programs import ROOT

RULES = "manifests/chart/files/rules.yaml"
VALUES = "manifests/chart/values.schema.json"
DRAFT = "https://json-schema.org/draft/2020-12/schema"
LEAP_YEAR = r"(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
DATE = (
    r"(?!0000)(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)"
    rf"|(0[13578]|1[02])-31)|{LEAP_YEAR}-02-29)"
)
HOUR = r"([01]\d|2[0-3])"
TIME = rf"^{DATE}[Tt ]{HOUR}:([0-5]\d:[0-5]\d|59:60)(\.\d+)?([Zz]|[+-]{HOUR}:?[0-5]\d)$"


def event_schema():
    kinds = msgspec.json.schema(Written)["$defs"]
    for kind in kinds.values():
        kind["properties"]["time"] = {"$ref": "#/$defs/Time"}
    time = {"description": "RFC 3339, with a zone.", "type": "string"}
    return {
        "$schema": DRAFT,
        "title": "dranet-sidecar event, version 1",
        "description": "One line of the log. Unknown keys and kinds of event are ignored.",
        "type": "object",
        "required": ["event"],
        "properties": {"event": {"type": "string"}},
        "allOf": [
            {"if": {"properties": {"event": {"const": tag}}}, "then": {"$ref": f"#/$defs/{name}"}}
            for tag, name in zip(KINDS, kinds, strict=True)
        ],
        "$defs": {**kinds, "Time": {**time, "pattern": TIME.replace(r"\d", "[0-9]")}},
    }


def settings_schema():
    schema = msgspec.json.schema(Settings)
    top = schema["$defs"].pop("Settings")
    for key in ("state_dir", "node_name"):
        top["properties"][key.replace("_", "-")] = top["properties"][key]
    return {"$schema": DRAFT, **top, "title": "dranet-sidecar settings", "$defs": schema["$defs"]}


def values_schema(page):
    """The chart's own keys are written by hand. Those under `settings` are the sidecar's."""
    schema = json.loads((ROOT / page).read_text())
    settings = settings_schema()
    schema["$defs"] = settings.pop("$defs")
    del settings["$schema"]
    schema["properties"]["settings"] = settings
    return schema


def checkpoint_schema():
    title = f"The `state` of a dranet-sidecar checkpoint, version {checkpoint.VERSION}"
    return {"$schema": DRAFT, "title": title, **msgspec.json.schema(checkpoint.Checkpoint)}


def metrics_table():
    for title, metrics in SECTIONS.items():
        yield from (f"## {title}", "", "| Name | Type | Labels | Meaning |", "| --- " * 4 + "|")
        for m in metrics:
            yield f"| `{m.name}` | {m.kind} | {', '.join(m.labels)} | {m.help} |"
        yield ""


def settings_rows(kind, prefix=""):
    for field in msgspec.inspect.type_info(kind).fields:
        key = prefix + field.name
        if isinstance(field.type, msgspec.inspect.StructType):
            yield from settings_rows(field.type.cls, f"{key}.")
            continue
        default = field.default_factory() if callable(field.default_factory) else field.default
        shown = "" if default in (None, (), {}) else f"`{json.dumps(default)}`"
        restart = " Needs a restart." if key in NEED_RESTART else ""
        yield f"| `{key}` | {shown} | {field.type.extra_json_schema['description']}{restart} |"
        values = getattr(field.type.type, "value_type", None)
        if isinstance(values, msgspec.inspect.StructType):
            yield from settings_rows(values.cls, f"{key}.NAME.")


def with_table(page, lines):
    table = "\n".join(lines).strip()
    marked = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)
    text, replaced = marked.subn(lambda _: f"{table}\n", (ROOT / page).read_text())
    assert replaced == 1, f"{page} has lost its markers"
    return text


def with_rdma_errors(page):
    faults = (Kind.PHYSICAL, Kind.LINK_DOWN, Kind.TRANSPORT)
    names = "|".join(sorted(name for name, event in EVENTS.items() if event.kind in faults))
    listed = re.compile(r'(?<=dranet_rdma_port_events_total\{\n {16}counter=~")[^"]*')
    text, replaced = listed.subn(names, (ROOT / page).read_text())
    assert replaced == 1, f"{page} has lost its list of counters"
    return text


def main():
    settings = ["| Key | Default | Meaning |", "| --- | --- | --- |", *settings_rows(Settings)]
    files = {
        "schemas/event.schema.json": json.dumps(event_schema(), indent=2) + "\n",
        "schemas/settings.schema.json": json.dumps(settings_schema(), indent=2) + "\n",
        "schemas/checkpoint.schema.json": json.dumps(checkpoint_schema(), indent=1) + "\n",
        VALUES: json.dumps(values_schema(VALUES), indent=1) + "\n",
        RULES: with_rdma_errors(RULES),
        "docs/metrics.md": with_table("docs/metrics.md", metrics_table()),
        "docs/settings.md": with_table("docs/settings.md", settings),
    }
    for name, text in files.items():
        if "--check" not in sys.argv:
            (ROOT / name).write_text(text)
        elif (ROOT / name).read_text() != text:
            sys.exit(f"{name} disagrees with the code: run python -m tests.reference")


if __name__ == "__main__":
    main()
