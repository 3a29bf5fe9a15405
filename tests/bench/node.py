"""A sidecar with every source on, on a node of a given size."""

from contextlib import contextmanager

from tests.support import network
from tests.support.cluster import device, resource_slice
from tests.support.process import SOURCES, Sidecar
from tests.support.programs import sh, until
from tests.support.sysfs import add_rdma_device


def nic(n):
    """With about as many attributes as DraNet publishes."""
    filler = {f"example.com/attribute{k}": f"value-{k}" for k in range(12)}
    rdma = {"rdmaDevice": f"mlx5_{n}"} if n < 8 else {}
    return device(f"dev-{n}", ifName=f"nic{n}", rdma=n < 8, numaNode=n % 2, **rdma, **filler)


@contextmanager
def full_node(cluster, folder, links, published):
    name, sysfs = folder.name, folder / "sys"
    commands = (
        "link add nic{0} type veth peer name peer{0}\nlink set nic{0} up\nlink set peer{0} up\n"
    )
    sh("ip", "-batch", "-", input="".join(map(commands.format, range(links // 2))))
    for n in range(8):
        add_rdma_device(sysfs, f"mlx5_{n}")
    cluster.add_node(name)
    cluster.apply(resource_slice(name, [nic(n) for n in range(published)]))
    for n in range(4):
        cluster.add_pod(f"{name}-{n}", name)
    # The service account's way in, as in a pod: a kubeconfig would load all of OAuth too.
    account = folder / "account"
    account.mkdir()
    (account / "token").write_text((cluster.folder / "tokens.csv").read_text().split(",")[0])
    (account / "ca.crt").write_bytes((cluster.folder / "apiserver.crt").read_bytes())
    target = "/run/secrets/kubernetes.io/serviceaccount"
    mount = f"mount -t tmpfs tmpfs /run; mount --mkdir --bind {account} {target}"
    prefix = ["unshare", "--mount", "sh", "-ec", f'{mount}; exec "$@"', "sh", "env"]
    prefix += map("=".join, cluster.pod_environment().items())
    profiles = {"pair": {"count": 2, "attributes": {"rdma": True}, "match": "numaNode"}}
    settings = {
        "node_name": name,
        "sysfs": sysfs,
        "state_dir": folder / "state",
        "profiles": profiles,
    }
    sidecar = Sidecar(folder, prefix=prefix, settings=settings)
    sidecar.events.touch()
    sidecar.sysfs = sysfs
    try:
        with sidecar:
            sidecar.wait("sidecar_source_up", SOURCES)
            sidecar.wait("pods", 4)
            until(lambda: len(sidecar.scrape().matching("link_up")) == published)
            yield sidecar
    finally:
        network.clear()
