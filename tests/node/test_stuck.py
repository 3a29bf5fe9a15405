"""The pod that has waited through all the stories before this one."""


def test_alert_names_a_pod_that_has_waited_five_minutes(expect, stuck):
    stuck.wait_until_older(300)
    stuck.nudge()  # its last attempt may have found no driver

    expect.waiting(stuck, "InvalidConfig")
    expect.age("pod_oldest_waiting_seconds", stuck.scheduled_at())
    expect.alert("DranetPodStuck", stuck, reason="InvalidConfig")
