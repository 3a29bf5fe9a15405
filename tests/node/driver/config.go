package main

import (
	"encoding/json"
	"fmt"
	"net"

	resource "k8s.io/api/resource/v1"
)

// config is a claim's opaque parameters. A bad address fails every prepare, and a route through
// a gateway that the link cannot reach fails every sandbox.
type config struct {
	Interface struct {
		Name      string   `json:"name"`
		Addresses []string `json:"addresses"`
	} `json:"interface"`
	Routes []struct {
		Destination string `json:"destination"`
		Gateway     string `json:"gateway"`
	} `json:"routes"`
	// SkipStatus stands for the drivers that never write a claim's status.devices.
	SkipStatus bool `json:"skipStatus"`
}

func configOf(claim *resource.ResourceClaim) (config, error) {
	var c config
	for _, entry := range claim.Status.Allocation.Devices.Config {
		if entry.Opaque == nil || entry.Opaque.Driver != driverName {
			continue
		}
		if err := json.Unmarshal(entry.Opaque.Parameters.Raw, &c); err != nil {
			return c, err
		}
	}
	for i, address := range c.Interface.Addresses {
		if _, _, err := net.ParseCIDR(address); err != nil {
			return c, fmt.Errorf("interface.addresses[%d]: invalid IP CIDR format %q", i, address)
		}
	}
	return c, nil
}
