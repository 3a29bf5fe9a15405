package main

import (
	"context"
	"errors"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"events"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"
)

// serveRuntime keeps a connection to the runtime, and closes `connected` when it first has one.
func (d *driver) serveRuntime(ctx context.Context, connected chan<- struct{}) {
	announce := sync.OnceFunc(func() { close(connected) })
	for ctx.Err() == nil {
		if err := d.connect(ctx, announce); err != nil {
			log.Printf("cannot reach the runtime: %v", err)
		}
		time.Sleep(time.Second)
	}
}

// connect returns when the connection ends.
func (d *driver) connect(ctx context.Context, announce func()) error {
	// The library also calls OnClose for an attempt that never got through.
	var established atomic.Bool
	plugin, err := stub.New(d, stub.WithPluginName(driverName), stub.WithPluginIdx("00"),
		stub.WithOnClose(func() {
			if established.Swap(false) && ctx.Err() == nil {
				d.events.RuntimeDisconnected()
			}
		}))
	if err != nil {
		return err
	}
	if err := plugin.Start(ctx); err != nil {
		return err
	}
	established.Store(true)
	announce()
	plugin.Wait()
	return nil
}

// begin records a hook's start, and finds the pod's claims.
func (d *driver) begin(hook string, pod *api.PodSandbox) (*events.Call, []prepared) {
	call := d.events.Start(hook, events.Pod{UID: pod.Uid, Name: pod.Namespace + "/" + pod.Name, RuntimeHandler: pod.RuntimeHandler})
	claims := d.store.ofPod(pod.Uid)
	if len(claims) == 0 {
		call.Noop()
	}
	return call, claims
}

// RunPodSandbox goes on when the runtime has stopped waiting, so a link can come late.
func (d *driver) RunPodSandbox(_ context.Context, pod *api.PodSandbox) (err error) {
	call, claims := d.begin("RunPodSandbox", pod)
	defer call.End(&err)
	for _, claim := range claims {
		// containerd 1.7 does not name the namespace again in StopPodSandbox.
		claim.NamespacePath = networkOf(pod)
		if err := d.store.put(claim); err != nil {
			return err
		}
		mac, err := attach(claim, claim.NamespacePath)
		if err != nil {
			return err
		}
		if !claim.Config.SkipStatus {
			go d.reportReady(claim, mac) // the API server may be slower than the hook's deadline
		}
	}
	return nil
}

func (d *driver) CreateContainer(_ context.Context, pod *api.PodSandbox, _ *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	call, _ := d.begin("CreateContainer", pod)
	call.End(nil)
	return nil, nil, nil
}

func (d *driver) StopPodSandbox(_ context.Context, pod *api.PodSandbox) (err error) {
	call, claims := d.begin("StopPodSandbox", pod)
	defer call.End(&err)
	for _, claim := range claims {
		err = errors.Join(err, detach(claim, claim.NamespacePath))
	}
	return err
}

func (d *driver) RemovePodSandbox(_ context.Context, pod *api.PodSandbox) error {
	call, _ := d.begin("RemovePodSandbox", pod)
	call.End(nil)
	return nil
}

func networkOf(pod *api.PodSandbox) string {
	for _, namespace := range pod.GetLinux().GetNamespaces() {
		if namespace.Type == "network" {
			return namespace.Path
		}
	}
	return ""
}
