"""The dialect's part of a version 1 checkpoint, as version 2 has it. All values are plain JSON."""

from typing import Any

Json = dict[str, Any]

_ATTACHED = -1
_ABSENT = -2


def upgrade(run: Json, latest: str | None) -> Json:
    call = run["call"]
    return {
        "run": {
            # Version 1 has 4 both where the log said so and where it said nothing.
            "level": run["level"] if run["seen_whole"] or run["level"] != 4 else None,
            "link": "up",
            "store": _store(run),
            "claim_pods": run["claim_pods"],
            "runs": _sandboxes(run, "RunPodSandbox"),
            "stops": _sandboxes(run, "StopPodSandbox"),
            "undecided": _undecided(run),
            "prepare": call and _prepare(call, run["claim"]),
            "requests": {number: _request(one) for number, one in run["requests"].items()},
            "logs_containers": False,
            "strange_lines": run["strange_hook_lines"],
            "misses_prepares": False,
        },
        "calls": run["calls"],
        "latest": latest,
        "folding": None,
        "understood": run["understood"],
    }


def held_unprepare(run: Json) -> Json | None:
    """An unprepare call that version 1 had read, and not counted yet."""
    held = run["held"].get("UnprepareResourceClaims")
    return dict(held["event"]) if held else None


def open_requests(reader: Json, time: str) -> list[Json]:
    """Give a call to each request that lacks one, and return their starts.

    Version 1 opened a request's call only once the handler had it.
    """
    starts = []
    prepare = reader["run"]["prepare"]
    for number, request in reader["run"]["requests"].items():
        if request["id"]:
            continue
        if prepare and prepare["id"] and request["hook"] == "PrepareResourceClaims":
            request["id"] = prepare["id"]
            prepare["id"] = None
        else:
            request["id"] = f"request-{number}"
            start = {"event": "hook_start", "time": time, "hook": request["hook"]}
            starts.append({**start, "id": request["id"]})
    return starts


def _store(run: Json) -> Json:
    """A count there meant: in the store, unless an unnamed unprepare call has come since."""
    names = {_ATTACHED: "in_use", _ABSENT: "absent", run["unnamed_unprepares"]: "idle"}
    pods = {uid: names.get(value, "doubtful") for uid, value in run["store"].items()}
    return {
        "pods": pods,
        "idle": dict.fromkeys(uid for uid, state in pods.items() if state == "idle"),
        "doubtful": dict.fromkeys(uid for uid, state in pods.items() if state == "doubtful"),
        "is_complete": run["seen_whole"],
    }


def _sandboxes(run: Json, hook: str) -> Json:
    return {
        key.removeprefix(hook): {
            "id": call["id"],
            "netns": call["netns"],
            "has_devices": call["has_devices"],
            "vrf_claim": "" if call["may_fail_silently"] else None,
            "error": call["error"],
        }
        for key, call in run["sandboxes"].items()
        if key.startswith(hook)
    }


def _undecided(run: Json) -> Json:
    found = {}
    for uid, held in run["held"].items():
        event = held["event"]
        if event["hook"] == "CreateContainer":
            container = {"type": "container", "pod": event["pod"], "clock": held["clock"]}
            found[uid] = {**container, "time": event["time"]}
        elif event["hook"] == "RunPodSandbox":
            sandbox = {"type": "sandbox", "id": event["id"], "claim": "", "netns": ""}
            found[uid] = {**sandbox, "time": event["time"], "seconds": event["duration_seconds"]}
    return found


def _prepare(call: Json, current: Json) -> Json:
    return {
        "id": call["id"],
        "size": call["size"],
        "clock": call["began"],
        "done": call["claims"],
        "current": current,
    }


def _request(request: Json) -> Json:
    call = request["call"] or {}
    return {
        "id": call.get("id", ""),
        "hook": request["hook"],
        "names": request["claims"],
        "results": call.get("claims", []),
        "seconds": call.get("seconds"),
        "clock": call.get("began"),
    }
