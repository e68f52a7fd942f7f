apiVersion: v2
name: swapwarden
description: Swap-aware eviction and swap limits for Kubernetes nodes
type: application
version: 0.1.0
appVersion: 0.1.0
# Admission policies, and the node's name in a pod's token.
kubeVersion: ">=1.30.0-0"
keywords: [swap, eviction, memory]
