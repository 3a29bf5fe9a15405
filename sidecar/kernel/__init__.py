"""Links and RDMA devices, as the kernel reports them."""
