package main

import (
	"context"
	"log"
	"time"

	resource "k8s.io/api/resource/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// reportReady says in the claim's status that its link is in the pod.
func (d *driver) reportReady(claim prepared, mac string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	status := resource.AllocatedDeviceStatus{
		Driver:     driverName,
		Pool:       claim.Pool,
		Device:     claim.Device,
		Conditions: []meta.Condition{{Type: "Ready", Status: meta.ConditionTrue, Reason: "Attached", LastTransitionTime: meta.Now()}},
		NetworkData: &resource.NetworkDeviceData{
			InterfaceName:   claim.Config.Interface.Name,
			IPs:             claim.Config.Interface.Addresses,
			HardwareAddress: mac,
		},
	}
	claims := d.client.ResourceV1().ResourceClaims(claim.Namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := claims.Get(ctx, claim.Name, meta.GetOptions{})
		if err != nil {
			return err
		}
		current.Status.Devices = []resource.AllocatedDeviceStatus{status}
		_, err = claims.UpdateStatus(ctx, current, meta.UpdateOptions{})
		return err
	})
	if err != nil {
		log.Printf("cannot write the status of %s/%s: %v", claim.Namespace, claim.Name, err)
	}
}
