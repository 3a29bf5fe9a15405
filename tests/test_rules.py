"""Each alert fires in one case, stays quiet in another, and has its runbook entry."""

import re

import pytest
import yaml

from sidecar.metrics.catalog import SECTIONS
from tests.support.manifests import MANIFESTS, write_rules
from tests.support.programs import ROOT, need, sh

RULES = yaml.safe_load((MANIFESTS / "base/rules.yaml").read_text())["spec"]["groups"]
ALERTS = [rule["alert"] for group in RULES for rule in group["rules"] if "alert" in rule]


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
        f'device_info{{node="n",device="d",rdma_device="{rdma_device}"}}': "1x30",
        f'device_problem_seconds{{node="n",device="d",problem="{problem}"}}': values,
    }


def device_cases(problem, rdma_device="<n/a>", *also_quiet):
    """It fires through a rollout's gap, and not once the problem has ended."""
    gap = ailing(problem, rdma_device, "30+60x28 stale")
    ended = ailing(problem, rdma_device, "30+60x20 stale")
    other = ailing("slow" if problem == "down" else "down", rdma_device)
    return [ailing(problem, rdma_device), gap], [ended, other, *also_quiet]


WAITING = 'pod_problem_seconds{namespace="n",pod="p",problem="waiting",reason="R"}'
UNATTACHED = WAITING.replace("waiting", "unattached")
# For each alert, the series of cases that fire and of cases that do not; a value a minute.
CASES = {
    "DranetHookFailures": ([calls("0+2x30", noop="0+999x30")], [calls("0+1x30")]),
    "DranetHookNearDeadline": (
        [all_within("RunPodSandbox", 2), all_within("PrepareResourceClaims", 45)],
        [all_within("RunPodSandbox", 0.5), all_within("PrepareResourceClaims", 2)],
    ),
    "DranetHookDeadlineExceeded": (
        [{"hook_deadline_exceeded_total": "0x25 1x5"}],
        [{"hook_deadline_exceeded_total": "4x30"}],
    ),
    "DranetPodStuck": ([{WAITING: "0+60x30"}], [{WAITING: "_x27 30+60x3"}, {UNATTACHED: "900x30"}]),
    "DranetAttachMissed": (
        [{UNATTACHED: "15+60x30"}],
        [{"pod_attach_missed_total": "3x30", UNATTACHED: "15+60x9 stale", WAITING: "90x30"}],
    ),
    "DranetAttachLate": (
        [{"pod_attach_missed_total": "0x25 1x5"}],
        [
            {"pod_attach_missed_total": "3x30"},
            {"pod_attach_missed_total": "0x20 1x10", UNATTACHED: "_x20 15 75 stale"},
        ],
    ),
    "DranetDriverDown": ([{"driver_up": "1x20 0x10"}], [{"driver_up": "1x28 0 0"}]),
    "DranetDriverRestarting": (
        [{"driver_starts_total": "1x20 2 3 3 4x7"}],
        [{"driver_starts_total": "1x20 2 3x9"}, {"driver_starts_total": "9x30"}],
    ),
    "DranetNothingPublished": (
        [
            {"resource_slices": "0x30"},
            devices("published", "4x5 0x25") | devices("allocated", "0x30"),
        ],
        [
            {"resource_slices": "1x30"} | devices("published", "0x30"),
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
        [{"sidecar_log_gaps_total": "0x25 1x5"}, {"sidecar_discarded_lines_total": "0+5x30"}],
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


def case(alert, series, fires):
    return {
        "interval": "1m",
        "input_series": [
            {"series": name if name.startswith("up{") else f"dranet_{name}", "values": values}
            for name, values in series.items()
        ],
        "promql_expr_test": [
            {
                "expr": f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})',
                "eval_time": "30m",
                "exp_samples": [{"labels": "{}", "value": 1}] if fires else [],
            }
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
    check(tmp_path, tests)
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
        annotations = {"summary": summary, "runbook": "docs/runbook.md#dranetlinkslow"}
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


def test_rules_dashboard_and_docs_name_only_metrics_that_exist():
    declared = {metric.name for metrics in SECTIONS.values() for metric in metrics}
    for file in [*MANIFESTS.glob("base/*"), *ROOT.glob("docs/*.md"), ROOT / "README.md"]:
        names = re.findall(
            r"(?<![:\w])dranet_(?!driver_[a-z]+_plugin|driver_pub)\w*[a-z]\b", file.read_text()
        )
        assert {re.sub("_(bucket|count|sum)$", "", name) for name in names} <= declared, file
