//! The agent. All but `config` run against a real etcd and kube-apiserver.

mod config;
mod evicting;
mod limits;
mod outages;
mod reloading;
mod thrashing;
