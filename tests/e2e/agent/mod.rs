//! The agent. All but `config` run against a real etcd and kube-apiserver.

mod brakes;
mod config;
mod evicting;
mod history;
mod limits;
mod offload;
mod outages;
mod reloading;
mod thrashing;
