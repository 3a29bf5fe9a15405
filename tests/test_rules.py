"""Each alert fires in one case, stays quiet in another, and has its runbook entry."""

import re

import pytest
import yaml

from sidecar.kernel import nics
from sidecar.metrics.catalog import SECTIONS
from tests.support.manifests import CHART, MANIFESTS, RULES, write_rules
from tests.support.programs import ROOT, need, sh

ALERTS = {
    rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"] if "alert" in rule
}


def calls(failed, noop="0+0x30"):
    rates = {"failed": failed, "success": "0+10x30", "noop": noop}
    return {f'hook_calls_total{{hook="H",status="{status}"}}': v for status, v in rates.items()}


def all_within(hook, bound):
    name = f'hook_duration_seconds_bucket{{hook="{hook}",status="success",le="%s"}}'
    return {
        name % le: f"0+{int(float(le) >= bound)}x30"
        for le in ("0.5", "1.0", "2.0", "30.0", "45.0", "+Inf")
    }


def devices(kind, values):
    return {f'{kind}_devices{{feature="rdma",enabled="true"}}': values}


def ailing(problem, rdma_device="<n/a>", values="30+60x30"):
    return {
        f'device_info{{device="d",rdma_device="{rdma_device}"}}': "1x30",
        f'device_problem_seconds{{device="d",problem="{problem}"}}': values,
    }


def device_cases(problem, rdma_device="<n/a>", *also_quiet):
    ended = ailing(problem, rdma_device, "30+60x20 stale")
    other = ailing("slow" if problem == "down" else "down", rdma_device)
    return [ailing(problem, rdma_device)], [ended, other, *also_quiet]


WAITING = 'pod_problem_seconds{namespace="n",pod="p",problem="waiting",reason="R"}'
UNATTACHED = WAITING.replace("waiting", "unattached")
LONGEST_PENDING = 'pending_claim_oldest_seconds{device_class="net"}'
WANTED = 'kube_daemonset_status_desired_number_scheduled{daemonset="dranet"}'
GAP, OVERLAP = (26, 28), (28, 27)
# For each alert, the series of cases that fire and of cases that do not; a value a minute.
CASES = {
    "DranetHookFailures": ([calls("0+2x30", noop="0+999x30")], [calls("0+1x30")]),
    "DranetHookNearDeadline": (
        [all_within("RunPodSandbox", 2), all_within("PrepareResourceClaims", 45)],
        [all_within("RunPodSandbox", 0.5), all_within("PrepareResourceClaims", 2)],
    ),
    "DranetHookDeadlineExceeded": (
        [{"hook_deadline_exceeded_total": "0x20 1x10"}],
        [{"hook_deadline_exceeded_total": "4x30"}],
    ),
    "DranetPodStuck": ([{WAITING: "0+60x30"}], [{WAITING: "_x27 30+60x3"}, {UNATTACHED: "900x30"}]),
    "DranetAttachMissed": (
        [{UNATTACHED: "15+60x30"}],
        [{"pod_attach_missed_total": "3x30", UNATTACHED: "15+60x9 stale", WAITING: "90x30"}],
    ),
    "DranetAttachLate": (
        [{"pod_attach_missed_total": "0x20 1x10"}],
        [
            {"pod_attach_missed_total": "3x30"},
            {"pod_attach_missed_total": "0x20 1x10", UNATTACHED: "_x20 15 75 stale"},
        ],
    ),
    "DranetDriverDown": (
        [{"driver_up": "1x20 0x10"}],
        [{"driver_up": "1x28 0 0"}, {"driver_up": "1x27 0 stale"}],
    ),
    "DranetClaimsPending": ([{LONGEST_PENDING: "0+60x30"}], [{LONGEST_PENDING: "_x20 0+60x10"}]),
    "DranetSidecarsGone": (
        [{'up{job="other"}': "1x30"}, {'up{job="dranet-sidecar-cluster"}': "1x30", WANTED: "3x30"}],
        [{'up{job="watch-dranet-sidecar"}': "0x30"}, {WANTED: "0x30"}],
    ),
    "DranetDriverRestarting": (
        [{"driver_starts_total": "1x15 2 3 3 4x12"}],
        [{"driver_starts_total": "1x20 2 3x9"}, {"driver_starts_total": "9x30"}],
    ),
    "DranetNothingPublished": (
        [
            {"resource_slices": "0x30", "expected_devices": "8x30"},
            {"resource_slices": "1x5 0x25"} | devices("published", "4x5 0x25"),
            devices("published", "4x5 0x25") | devices("allocated", "0x30"),
        ],
        [
            {"resource_slices": "1x30"} | devices("published", "0x30"),
            {"resource_slices": "0x30", "expected_devices": "0x30"} | devices("published", "0x30"),
            devices("published", "4x5 0x25") | devices("allocated", "0x5 4x25"),
        ],
    ),
    "DranetDevicesMissing": device_cases("missing"),
    "DranetRdmaPortDown": device_cases("down", "mlx5_0", ailing("down")),
    "DranetLinkDown": device_cases("down", "<n/a>", ailing("down", "mlx5_0")),
    "DranetLinkSlow": device_cases("slow"),
    "DranetPcieDegraded": device_cases("pcie_degraded"),
    "DranetLinkFlapping": device_cases("flapping"),
    "DranetRdmaPortErrors": device_cases("errors", "mlx5_0", ailing("errors")),
    "DranetLinkErrors": device_cases("errors", "<n/a>", ailing("errors", "mlx5_0")),
    "DranetSidecarBlind": (
        [
            {"sidecar_source_up": "0x30"},
            {"sidecar_log_unrecognized": "1x30"},
            {'up{job="dranet-sidecar"}': "0x30"},
        ],
        [{"sidecar_source_up": "1x27 0x3", 'up{job="other"}': "0x30"}],
    ),
    "DranetSidecarBehind": (
        [{"sidecar_log_lag_bytes": "2000000x30"}],
        [{"sidecar_log_lag_bytes": "900x30"}],
    ),
    "DranetSidecarLosingEvents": (
        [{"sidecar_log_gaps_total": "0x20 1x10"}, {"sidecar_discarded_lines_total": "0+5x30"}],
        [{"sidecar_discarded_lines_total": "0x25 1x5"}],
    ),
    "DranetSidecarMisconfigured": (
        [
            {"sidecar_config_error": "1x30"},
            {"sidecar_config_error": "0x30", "sidecar_checkpoint_error": "1x30"},
        ],
        [{"sidecar_config_error": "0x30"}],
    ),
}


def expanded(values):
    """promtool's notation, as a sample for each minute."""
    samples = []
    for word in values.split():
        if word.startswith("_x"):
            samples += ["_"] * int(word[2:])
        elif run := re.fullmatch(r"(\d+)(?:\+(\d+))?x(\d+)", word):
            first, step, more = (int(number or 0) for number in run.groups())
            samples += [str(first + step * n) for n in range(more + 1)]
        else:
            samples.append(word)
    return samples


def scraped(name, values, rollout):
    """The series under each pod that has served it. `rollout` is the old one's last minute, and the
    new one's first."""
    metric, _, labels = name.removesuffix("}").partition("{")
    metric = metric if metric.startswith(("up", "kube_")) else f"dranet_{metric}"
    samples = expanded(values)
    lives = {"old": samples}
    if rollout and 'pod="' not in labels:
        last, first = rollout
        lives = {"old": [*samples[: last + 1], "stale"], "new": ["_"] * first + samples[first:]}
    elif rollout and rollout[1] > rollout[0] + 1:  # its own `pod` hides the sidecar's
        lives = {"old": [*samples[: rollout[0] + 1], "stale", *samples[rollout[0] + 2 :]]}
    for pod, life in lives.items():
        target = 'node="n"' if 'pod="' in labels else f'node="n",pod="{pod}"'
        yield {"series": f"{metric}{{{target},{labels}}}", "values": " ".join(life)}


def case(alert, series, fires, rollout=None):
    firing = f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})'
    return {
        "interval": "1m",
        "input_series": [one for item in series.items() for one in scraped(*item, rollout)],
        "promql_expr_test": [
            {
                "expr": firing,
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": "{}", "value": 1}] if fires else [],
            }
            for minute in ((26, 27, 28, 29, 30) if fires else (30,))
        ],
    }


def check(folder, tests):
    file = folder / "tests.yaml"
    file.write_text(yaml.safe_dump({"rule_files": [str(write_rules(folder))], "tests": tests}))
    sh("promtool", "test", "rules", file)


@pytest.mark.parametrize("alert", ALERTS)
def test_alert(alert, tmp_path):
    need("promtool")
    firing, quiet = CASES[alert]
    tests = [case(alert, s, True) for s in firing] + [case(alert, s, False) for s in quiet]
    for rollout in (GAP, OVERLAP):
        tests += [case(alert, s, True, rollout) for s in firing]
    check(tmp_path, tests)
    assert ALERTS[alert]["annotations"]["description"].startswith("Next: kubectl ")
    assert f"## {alert}\n" in (ROOT / "docs/runbook.md").read_text()


def test_a_device_alert_names_each_holder_and_ignores_the_sidecars_own_pod(tmp_path):
    need("promtool")
    series = {}
    for sidecar in ("old", "new"):  # as in a rollout
        for name in ("d", "free"):
            labels = f'node="n",device="{name}",namespace="kube-system",pod="{sidecar}"'
            series[f'dranet_device_info{{{labels},rdma_device="r"}}'] = "1x9"
            for problem in ("slow", "errors"):
                series[f'dranet_device_problem_seconds{{{labels},problem="{problem}"}}'] = "40x9"
    for pod in ("a", "b"):
        labels = f'node="n",device="d",namespace="ml",pod="{pod}",claim="c"'
        series[f"dranet_device_allocation_info{{{labels}}}"] = "1x9"

    def expected(name, words, **holder):
        labels = {"node": "n", "device": name, "rdma_device": "r", "severity": "warning"}
        summary = f"{name} on n runs below its speed{words}."
        annotations = ALERTS["DranetLinkSlow"]["annotations"] | {"summary": summary}
        command = annotations["description"].replace("{{ $labels.node }}", "n")
        annotations["description"] = command.replace("{{ $labels.device }}", name)
        return {"exp_labels": labels | holder, "exp_annotations": annotations}

    alerts = [expected("d", f", and ml/{p} holds it", namespace="ml", pod=p) for p in "ab"]
    alerts.append(expected("free", ""))
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "alert_rule_test": [
            {"eval_time": "5m", "alertname": "DranetLinkSlow", "exp_alerts": alerts}
        ],
    }
    check(tmp_path, [test])


def test_a_device_alert_keeps_its_pod_while_the_api_is_down(tmp_path):
    need("promtool")
    holder = 'device_allocation_info{device="d",namespace="ml",pod="a"}'
    series = ailing("slow") | {holder: "1x9 stale", 'pods{phase="Running"}': "1x9 stale"}
    test = case("DranetLinkSlow", series, True)
    for query in test["promql_expr_test"]:
        query["expr"] += ' * count(ALERTS{namespace="ml",pod="a"})'
    check(tmp_path, [test])


@pytest.mark.parametrize(
    ("alert", "series", "summary"),
    [
        (
            "DranetHookFailures",
            calls("0+2x30") | {'hook_errors_total{hook="H",reason="MoveFailed"}': "0+2x30"},
            "Over 10% of H calls fail on n, most with MoveFailed.",
        ),
        (
            "DranetSidecarBlind",
            {'sidecar_source_up{source="pods"}': "0x30"},
            "The sidecar on n cannot read its source pods.",
        ),
    ],
)
def test_a_summary_gives_the_cause(alert, series, summary, tmp_path):
    need("promtool")
    test = case(alert, series, True)
    annotations = ALERTS[alert]["annotations"] | {"summary": summary}
    command = annotations["description"].replace("{{ $labels.node }}", "n")
    annotations["description"] = re.sub("{{ if.*end }}", "node", command)
    labels = {"hook": "H"} if "Hook" in alert else {"source": "pods"}
    labels |= {"node": "n", "severity": "warning"}
    expected = [{"exp_labels": labels, "exp_annotations": annotations}]
    test["alert_rule_test"] = [{"eval_time": "30m", "alertname": alert, "exp_alerts": expected}]
    check(tmp_path, [test])


def test_traffic_by_pod_is_exact_through_a_rollout(tmp_path):
    need("promtool")
    series = {'link_transmit_bytes_total{device="d"}': "0+600x30"}
    series['device_allocation_info{device="d",namespace="ml",pod="a"}'] = "1x30"
    name = "namespace_pod:dranet_link_transmit_bytes:rate5m"
    sample = {"labels": f'{name}{{namespace="ml",pod="a"}}', "value": 10}
    tests = [case("none", series, False, rollout) for rollout in (GAP, OVERLAP)]
    for test in tests:
        test["promql_expr_test"] = [{"expr": name, "eval_time": "30m", "exp_samples": [sample]}]
    check(tmp_path, tests)


def test_the_rule_for_pauses_takes_each_drivers_pause_frames_and_nothing_else():
    rules = (rule for group in RULES["groups"] for rule in group["rules"])
    rule = next(
        one for one in rules if one.get("record", "").startswith("node_device:dranet_link_pa")
    )
    taken, left = re.findall(r'counter[=!]~"(.*?)"', rule["expr"])
    chosen = {
        name for name in nics.KINDS if re.fullmatch(taken, name) and not re.fullmatch(left, name)
    }
    pauses = {name for name, kind in nics.KINDS.items() if kind is nics.Kind.PAUSE}
    # An XON frame ends a pause, and Broadcom's "events" count long ones.
    assert chosen == {name for name in pauses if not re.search("xon|events", name)}


def test_rules_dashboard_and_docs_name_only_metrics_that_exist():
    declared = {metric.name for metrics in SECTIONS.values() for metric in metrics}
    for file in [
        *MANIFESTS.glob("base/*"),
        *CHART.glob("*/*"),
        *ROOT.glob("docs/*.md"),
        ROOT / "README.md",
    ]:
        names = re.findall(
            r"(?<![:\w])dranet_(?!driver_[a-z]+_plugin|driver_pub)\w*[a-z]\b", file.read_text()
        )
        assert {re.sub("_(bucket|count|sum)$", "", name) for name in names} <= declared, file
