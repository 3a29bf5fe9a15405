"""Links that look like a device's, and are not."""

import pytest

from sidecar.devices.model import Identity
from sidecar.kernel.locate import Locator
from tests.support.programs import until

MAC, OTHER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
NIC = Identity("nic", "nic0", (MAC,))


@pytest.fixture
def locator(net):
    """It has seen the device on the host."""
    net.ip(f"link add nic0 index 900 address {MAC} type veth peer name nic0-peer")
    locator = Locator()
    assert places(locator, NIC) == {"nic": "host/nic0"}
    return locator


def places(locator, *identities):
    return {
        device: f"{'host' if at.namespace is None else 'pod'}/{at.link.key[1]}"
        for device, at in locator.poll(identities, None).found.items()
    }


def add_pod(net, pod, mac=None, index=800, netnsid="auto"):
    """With an address, the pod has a veth of its own that is given it."""
    net.ip(f"netns add {pod}", f"netns set {pod} {netnsid}")
    if mac:
        net.ip(f"-n {pod} link add fake index {index} address {mac} type veth peer name fake-peer")


@pytest.mark.parametrize("pods", [("holder", "other"), ("other", "holder")])
def test_a_veth_with_the_same_address_in_another_pod_is_passed_over(net, locator, pods):
    for pod in pods:
        add_pod(net, pod, MAC if pod == "other" else None)
    net.ip("link set nic0 netns holder name net1")
    assert places(locator, NIC) == {"nic": "pod/net1"}
    assert places(Locator(), NIC) == {}  # with no history, either could be it


def test_a_link_is_followed_when_its_index_is_taken_in_the_pod(net, locator):
    add_pod(net, "holder", OTHER_MAC, index=900)
    add_pod(net, "other", MAC)
    net.ip("link set nic0 netns holder name net1")
    assert places(locator, NIC) == {"nic": "pod/net1"}


@pytest.mark.parametrize("child_is_in", ["holder", "other"])
def test_a_child_with_its_parents_address_is_passed_over(net, locator, child_is_in):
    add_pod(net, "holder")
    add_pod(net, "other")
    net.ip(
        "link set nic0 netns holder name net1",
        "-n holder link add child link net1 type macvlan mode passthru",
        f"-n holder link set child netns {child_is_in}",
    )
    assert net.statistics("child", child_is_in)["address"] == MAC
    assert places(locator, NIC) == places(Locator(), NIC) == {"nic": "pod/net1"}


def test_a_bridge_that_took_the_address_of_its_port_is_passed_over(net, locator):
    add_pod(net, "holder")
    net.ip(
        "link set nic0 netns holder name net1",
        "-n holder link add br0 index 950 type bridge",
        "-n holder link set net1 master br0",
    )
    assert net.statistics("br0", "holder")["address"] == MAC
    assert places(Locator(), NIC) == {"nic": "pod/net1"}


def test_two_tenants_that_set_one_address_keep_their_own_links(net, locator):
    shared = "02:00:00:00:00:ff"
    net.ip(f"link add nic1 index 901 address {OTHER_MAC} type veth peer name nic1-peer")
    places(locator, NIC, Identity("second", "nic1", (OTHER_MAC,)))
    for n in range(2):
        add_pod(net, f"pod{n}")
        net.ip(f"link set nic{n} netns pod{n} name net{n} address {shared}")
    held = Identity("nic", "nic0", (MAC, shared)), Identity("second", "nic1", (OTHER_MAC, shared))
    assert places(locator, *held) == {"nic": "pod/net0", "second": "pod/net1"}
    assert places(Locator(), *held) == {}
    net.ip("-n pod1 link delete net1")
    assert places(locator, *held) == {"nic": "pod/net0"}
    assert places(Locator(), *held) == {}


def test_a_reused_namespace_id_does_not_make_a_link_the_device(net, locator):
    add_pod(net, "first", netnsid=77)
    net.ip("link set nic0 netns first name net1")
    assert places(locator, NIC) == {"nic": "pod/net1"}
    net.ip("netns delete first", "netns add next")  # the id is free once the kernel has cleaned up
    until(lambda: not net.ip("netns set next 77"))
    net.ip(f"-n next link add net1 index 800 address {MAC} type veth peer name peer")
    assert places(locator, NIC) == {}
    assert "nic" in locator.poll((NIC,), None).away


def test_a_twin_of_a_link_that_has_gone_is_not_the_device(net, locator):
    net.ip("link delete nic0")
    assert places(locator, NIC) == places(locator, NIC) == {}
    add_pod(net, "other", MAC, index=900)
    assert places(locator, NIC) == {}


def test_a_link_that_the_driver_makes_anew_for_each_claim_is_found(net):
    locator, held = Locator(), Identity("nic", None, (MAC,))
    for index in (800, 801):
        add_pod(net, f"pod{index}", MAC, index)
        assert places(locator, held) == {"nic": "pod/fake"}
        net.ip(f"-n pod{index} link delete fake")
        for _ in range(3):
            assert places(locator, Identity("nic")) == {}


def test_a_link_that_took_the_free_name_does_not_hide_the_device(net, locator):
    add_pod(net, "holder")
    net.ip("link set nic0 netns holder name net1", "link add nic0 type veth peer name new-peer")
    assert places(locator, NIC) == places(Locator(), NIC) == {"nic": "pod/net1"}


def test_the_host_is_not_taken_for_a_pod(net):
    """Once a pod's veth has been read, the host has an id for its own namespace too."""
    net.ip("netns add pod", f"link add cni0 address {MAC} type veth peer name eth0 netns pod")
    assert places(Locator(), NIC) == places(Locator(), NIC) == {}


def test_a_virtual_link_is_not_taken_for_a_pci_device(net):
    add_pod(net, "other", MAC)
    assert places(Locator(), Identity("nic", "nic0", (MAC,), "0000:8a:00.0")) == {}
