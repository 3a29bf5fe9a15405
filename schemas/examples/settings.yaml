# Every key is optional. docs/settings.md lists them all.
events:
  - /var/log/dranet/events.jsonl
state_dir: /var/lib/dranet-sidecar
driver: dra.net
features:
  rdma: dra.net/rdma
  sriov: dra.net/sriov
profiles:
  two-rdma-one-numa:
    count: 2
    attributes:
      rdma: true
    match: numaNode
deadlines:
  RunPodSandbox: 5
links:
  poll_seconds: 2.5
