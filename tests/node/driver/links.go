package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// inPod lends a pod's namespace and a netlink socket in it. Either would keep the namespace and
// its links alive, so both are closed at once.
func inPod(path string, work func(netns.NsHandle, *netlink.Handle) error) error {
	namespace, err := netns.GetFromPath(path)
	if err != nil {
		return err
	}
	defer namespace.Close()
	pod, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer pod.Close()
	return work(namespace, pod)
}

// attach moves the claim's link into the pod and configures it.
func attach(claim prepared, path string) (mac string, err error) {
	err = inPod(path, func(namespace netns.NsHandle, pod *netlink.Handle) error {
		link, err := moveIn(claim, namespace, pod)
		if err != nil {
			return fmt.Errorf("error moving device %s to namespace %s: %w", claim.Device, path, err)
		}
		mac = link.Attrs().HardwareAddr.String()
		if err := addRoutes(claim.Config, link, pod); err != nil {
			return fmt.Errorf("error configuring device %s routes on namespace %s: %w", claim.Device, path, err)
		}
		return nil
	})
	return mac, err
}

func moveIn(claim prepared, namespace netns.NsHandle, pod *netlink.Handle) (netlink.Link, error) {
	link, err := netlink.LinkByName(claim.Link)
	if err != nil {
		return nil, err
	}
	if err := netlink.LinkSetNsFd(link, int(namespace)); err != nil {
		return nil, err
	}
	// Its index may differ in the pod.
	if link, err = pod.LinkByName(claim.Link); err != nil {
		return nil, err
	}
	if err := pod.LinkSetName(link, claim.Config.Interface.Name); err != nil {
		return nil, err
	}
	for _, text := range claim.Config.Interface.Addresses {
		address, err := netlink.ParseAddr(text)
		if err != nil {
			return nil, err
		}
		if err := pod.AddrAdd(link, address); err != nil {
			return nil, err
		}
	}
	return link, pod.LinkSetUp(link)
}

func addRoutes(c config, link netlink.Link, pod *netlink.Handle) error {
	for _, route := range c.Routes {
		_, destination, err := net.ParseCIDR(route.Destination)
		if err != nil {
			return err
		}
		err = pod.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Dst: destination, Gw: net.ParseIP(route.Gateway)})
		if err != nil {
			return err
		}
	}
	return nil
}

// detach gives the link back to the host under its old name. A pod that never got it, or whose
// namespace is gone, has nothing to give back.
func detach(claim prepared, path string) error {
	host, err := netns.Get()
	if err != nil {
		return err
	}
	defer host.Close()
	err = inPod(path, func(_ netns.NsHandle, pod *netlink.Handle) error {
		link, err := pod.LinkByName(claim.Config.Interface.Name)
		if err != nil {
			return err
		}
		err = errors.Join(pod.LinkSetDown(link), pod.LinkSetName(link, claim.Link), pod.LinkSetNsFd(link, int(host)))
		if err != nil {
			return err
		}
		if link, err = netlink.LinkByName(claim.Link); err != nil {
			return err
		}
		return netlink.LinkSetUp(link)
	})
	if errors.Is(err, fs.ErrNotExist) || errors.As(err, &netlink.LinkNotFoundError{}) {
		return nil
	}
	return err
}
