apiVersion: v2
name: dranet-sidecar
description: Names each pod that lacks its network, and each bad NIC, beside a DRA network driver.
type: application
version: 0.1.0
appVersion: 0.1.0
