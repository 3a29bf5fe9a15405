#!/usr/bin/env bash
# Usage: rdma-vm.sh COMMAND [ARG...]
#
# Runs COMMAND as root in a throwaway VM whose kernel has soft-RoCE (rdma_rxe),
# prints its output (stdout and stderr merged) and exits with its status.
# The VM sees this machine's files, working directory and PATH; what it writes
# stays in its own memory. It does not need KVM.
#
# RDMA_VM_KERNEL: a folder with Debian's kernel package unpacked in it, as tests/install makes.
# Debian packages: qemu-system-x86 busybox-static cpio kmod
# For RDMA traffic: iproute2 ibverbs-providers ibverbs-utils rdmacm-utils
# RDMA_VM_NICS: QEMU's models of network cards to add, such as "e1000e virtio-net-pci". They are
# joined to each other and to nothing else. COMMAND loads their drivers.
# RDMA_VM_TIMEOUT: seconds allowed, boot included (default 600).
# Exit status 124 means that time ran out, 125 that the VM itself failed.
set -euo pipefail

die() { echo "rdma-vm: $1" >&2; exit "${2:-125}"; }

(($#)) || die "usage: rdma-vm.sh COMMAND [ARG...]" 2
root=$(realpath "${RDMA_VM_KERNEL:?the folder with the kernel}")
kernel=$(printf '%s\n' "$root"/boot/vmlinuz-*[0-9]-amd64 | sort -V | tail -n 1)
[[ -r $kernel ]] || die "no readable Debian kernel in $root/boot"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/initrd/{bin,host,rw,root} "$work/result"
cp /bin/busybox "$work/initrd/bin/"

# Just the modules that mount the root file system, in dependency order.
/sbin/modprobe -d "$root" -S "${kernel##*/vmlinuz-}" --show-depends \
    -a virtio_pci 9pnet_virtio 9p overlay |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >"$work/initrd/modules"
xargs cp --parents -t "$work/initrd" <"$work/initrd/modules"

printf 'export HOME=/root LANG=C.UTF-8 PATH=%q\ncd %q && exec %s\n' \
    "$PATH:/usr/sbin:/sbin" "$PWD" "${*@Q}" >"$work/initrd/command"
echo "$root" >"$work/initrd/kernel"

cat >"$work/initrd/init" <<'INIT'
#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
for module in $(cat /modules); do insmod "$module"; done
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=loose,ro host /host
# An overlay, unlike a tmpfs on /tmp, keeps a checkout or venv there visible.
mount -t tmpfs tmpfs /rw
mkdir /rw/upper /rw/work
mount -t overlay -o lowerdir=/host,upperdir=/rw/upper,workdir=/rw/work overlay /root
cp /command /root/.rdma-vm-command
mkdir -p /root/.rdma-vm-result /root/lib/modules
mount --bind "/root$(cat /kernel)/lib/modules" /root/lib/modules
mount -t 9p -o trans=virtio,version=9p2000.L result /root/.rdma-vm-result
exec switch_root /root /bin/bash -ec '
    mount -t proc proc /proc
    mount -t sysfs sysfs /sys
    mount -t devtmpfs devtmpfs /dev
    mount --mkdir -t tmpfs tmpfs /dev/shm
    mount -t tmpfs tmpfs /run
    ln -s /proc/self/fd /dev/fd
    ln -s fd/1 /dev/stdout
    ln -s fd/2 /dev/stderr
    /sbin/modprobe -a crc32_generic rdma_rxe rdma_ucm veth
    /sbin/modprobe dummy numdummies=0
    /bin/busybox ip link set lo up
    exec 3>/dev/ttyS1
    stty -opost <&3
    status=0
    bash /.rdma-vm-command </dev/null >&3 2>&3 3>&- || status=$?
    stty -opost <&3 # waits until the output has drained
    echo "$status" >/.rdma-vm-result/status
    /bin/busybox poweroff -f'
INIT
chmod +x "$work/initrd/init"
(cd "$work/initrd" && find . | cpio --quiet -o -H newc) >"$work/initrd.cpio"

nics=()
for model in ${RDMA_VM_NICS:-}; do
    id=port${#nics[@]}
    nics+=(-netdev "hubport,id=$id,hubid=0" -device "$model,netdev=$id,romfile=")
done

status=0
timeout --foreground -k 5 "${RDMA_VM_TIMEOUT:-600}" qemu-system-x86_64 \
    -accel tcg -cpu max -m 2G -nodefaults -display none -nic none -no-reboot "${nics[@]}" \
    -kernel "$kernel" -initrd "$work/initrd.cpio" -append 'console=ttyS0 quiet panic=-1' \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -virtfs "local,path=$work/result,mount_tag=result,security_model=none" \
    -serial "file:$work/console" -serial stdio </dev/null | cat || status=$?
[[ -s $work/result/status ]] && exit "$(<"$work/result/status")"
tail -n 40 "$work/console" >&2 || true
((status == 124 || status == 137)) && die "timed out" 124
die "the VM stopped before the command finished"
