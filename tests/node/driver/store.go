package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// prepared is a claim that the kubelet has prepared. Each has one device and one pod.
type prepared struct {
	UID           types.UID
	Namespace     string
	Name          string
	PodUID        string
	Pool          string
	Device        string
	Link          string // its name on the host
	Config        config
	NamespacePath string // of the pod's latest sandbox
}

// store keeps the prepared claims in a file on the host, since the kubelet does not prepare
// them again for a driver that restarts.
type store struct {
	path   string
	mutex  sync.Mutex
	claims map[types.UID]prepared
}

func openStore(path string) (*store, error) {
	s := &store{path: path, claims: map[types.UID]prepared{}}
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, os.MkdirAll(filepath.Dir(path), 0o750)
	}
	if err != nil {
		return nil, err
	}
	return s, json.Unmarshal(saved, &s.claims)
}

func (s *store) put(claim prepared) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.claims[claim.UID] = claim
	return s.save()
}

func (s *store) remove(uid types.UID) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.claims, uid)
	return s.save()
}

func (s *store) ofPod(uid string) []prepared {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var found []prepared
	for _, claim := range s.claims {
		if claim.PodUID == uid {
			found = append(found, claim)
		}
	}
	return found
}

// save renames into place, because the tests kill the driver at any moment.
func (s *store) save() error {
	text, err := json.Marshal(s.claims)
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(s.path+".new", s.path)
}
