"""NVIDIA ConnectX-3. From hw/mlx4/main.c. `sq` is the sender's side and `rq` the receiver's."""

from sidecar.kernel.vendors.table import TRANSPORT, WORKLOAD, Table

TABLE = Table(
    driver="mlx4",
    traffic={},  # in the standard counters
    events={
        # Out of sequence, duplicates, timeouts, and retries used up.
        "rq_num_oos": TRANSPORT,
        "sq_num_oos": TRANSPORT,
        "rq_num_dup": TRANSPORT,
        "sq_num_to": TRANSPORT,
        "sq_num_tree": TRANSPORT,
        # The receiver was not ready, and the retries for that were used up.
        "rq_num_rnr": WORKLOAD,
        "sq_num_rnr": WORKLOAD,
        "sq_num_rree": WORKLOAD,
        # Remote access errors.
        "rq_num_rae": WORKLOAD,
        "sq_num_rae": WORKLOAD,
    },
)
