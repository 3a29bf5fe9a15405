"""A short, fixed list of reasons for DraNet's error texts."""

import re

OTHER = "Other"
MAX_ERROR_LENGTH = 500

# The first match wins: causes come before the steps whose messages wrap them.
_PATTERNS = {
    "DHCPTimeout": r"dhcp.*(deadline exceeded|timeout|timed out|no matching response)",
    "InvalidConfig": r"(^|: )(interface|routes|rules|neighbors|ethtool)[\[.:]\S* "
    r"|unmarshal|not supported (for|by|when)|exceeds parent pf",
    "DHCPFailed": r"dhcp",
    "DeviceNotFound": r"link not found|no such device|not found in (inventory|store)"
    r"|has no (interface|rdma device) name",
    "HostNetwork": r"host network",
    "ClaimShared": r"one pod per claim|only supports pods",
    "ClaimUnavailable": r"get resource claims",
    "ProfileFailed": r"profile",
    "StateNotSaved": r"failed to persist|checkpoint",
    "RDMAFailed": r"(moving|getting|return) rdma device",
    "RouteFailed": r"configuring.* (rout(es|ing)|rules)|neighbor|vrf",
    "LinkConfigFailed": r"ethtool|ebpf",
    "MoveFailed": r"moving (network )?device|return network device",
    "Timeout": r"deadline exceeded|timed out|timeout",
}
REASONS = (*_PATTERNS, OTHER)
_COMPILED = [(name, re.compile(pattern)) for name, pattern in _PATTERNS.items()]


def reason_for(error: str | None) -> str:
    if not error:
        return OTHER
    text = " ".join(error[:MAX_ERROR_LENGTH].lower().split())
    return next((name for name, pattern in _COMPILED if pattern.search(text)), OTHER)
