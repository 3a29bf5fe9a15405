"""Debian's ethtool program, as the truth."""

import re

from sidecar.kernel.ethtool_ioctl import CountChanged, Ethtool
from tests.support import network
from tests.support.programs import need, sh


def run(*arguments, pod=None):
    need("ethtool")
    return sh(*(["ip", "netns", "exec", pod] if pod else []), "ethtool", *arguments).stdout


def statistics(name, pod=None):
    rows = re.findall(r"^ +(.+): (\d+)$", run("-S", name, pod=pod), re.MULTILINE)
    return [(counter, int(value)) for counter, value in rows]


def driver_info(name, pod=None):
    return dict(re.findall(r"^(.+?): (.*)$", run("-i", name, pod=pod), re.MULTILINE))


def speed(name, pod=None):
    return int(re.search(r"Speed: (\d+)Mb/s", run(name, pod=pod))[1]) * 1e6 / 8


def add_veth_with_queues(name, queues):
    """A veth has nine counters for each pair of queues in use. It starts with one pair."""
    many = f"numrxqueues {queues} numtxqueues {queues}"
    network.ip(f"link add {name} {many} type veth peer name {name}-peer {many}")
    use_queues(name, 1)
    return network.statistics(name)["ifindex"]


def use_queues(name, queues):
    run("-L", name, "rx", queues, "tx", queues)


def check_that_more_queues_do_not_overflow():
    with Ethtool(add_veth_with_queues("wide", 512)) as link:
        few = link.driver_info().counters
        use_queues("wide", 512)
        many = link.driver_info().counters
        assert many > 4000
        assert list(zip(link.names(many), link.values(many), strict=True)) == statistics("wide")
        for read in (link.names, link.values):
            # With a count of 0, any kernel writes all that it has, as older ones always do.
            for wrong in (0, few, many - 1, many + 1):
                try:
                    read(wrong)
                except CountChanged:
                    continue
                raise AssertionError(f"{read.__name__} took {wrong} counters for {many}")
