//! The webhook of a Helm release, run as its pod would be.

use serde_json::{Value, json};

use super::control_plane::{ControlPlane, free_port};
use super::live_node::Agent;
use super::{command, write};

/// The Service leads to loopback from now on. The release's `webhook.port` has to be free there.
pub fn start(plane: &ControlPlane, flags: &[&str]) -> Agent {
    let get = |what: &str| plane.kubectl(&format!("get -n swapwarden -o json {what}"), "").json();
    let to_loopback = json!({"spec": {"type": "ExternalName", "externalName": "127.0.0.1", "clusterIP": null, "clusterIPs": null}});
    plane
        .kubectl(&format!("patch -n swapwarden service swapwarden-webhook --type merge -p {to_loopback}"), "")
        .ok();
    for (name, text) in get("configmap swapwarden")["data"].as_object().unwrap() {
        write(&plane.folder, name, text.as_str().unwrap());
    }
    let (deployment, port) = (get("deployment swapwarden-webhook"), free_port());
    let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let on_loopback = |argument: &Value| {
        let argument =
            argument.as_str().unwrap().replace("/etc/swapwarden/", "").replace("=:", "=127.0.0.1:");
        argument.replace(":9735", &format!(":{port}"))
    };
    let mut webhook = command();
    webhook.args(arguments.iter().map(on_loopback)).args(flags).current_dir(&plane.folder);
    webhook.env("KUBECONFIG", plane.kubeconfig_for("swapwarden", "swapwarden-webhook"));
    Agent::start(&mut webhook, port, plane.folder.path().join(format!("webhook-{port}.log")))
}
