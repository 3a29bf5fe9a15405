"""The sidecar, with a mlx5's counters of pauses on every link. No NIC here has any."""

import sys
import time

from sidecar import cli
from sidecar.kernel import ethtool

ethtool._counters = lambda link, layout: dict.fromkeys(
    ("rx_prio3_pause", "rx_prio3_pause_duration"), int(time.time())
)
sys.argv = sys.argv[1:]  # the first argument is the real program's path
sys.exit(cli.main())
