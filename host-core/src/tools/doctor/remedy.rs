//! Remedies are POSIX shell for root, so that they can be pasted or put in a node's user-data. Where a
//! node is not changed through a shell, they are only comments.

use super::distribution::{Distribution, KUBEADM_CONFIG};
use super::{Finding, Patient};
use crate::base::text::printable;
use crate::decide::config::Check;

/// In user-data the kubelet may not have started yet, and should not be started early.
pub const RESTART_KUBELET: &str = "systemctl try-restart kubelet";
const RESTART: &str = "systemctl try-restart ";

/// The remedies of the open findings as one script.
pub fn script(findings: &[Finding]) -> String {
    let mut script =
        String::from("#!/bin/sh\n# Remedies from swapwarden doctor. Read them, then run them as root.\n");
    let mut restart = None;
    for finding in findings.iter().filter(|finding| finding.is_open()) {
        let remedy = finding.remedy.as_deref().unwrap_or_default();
        // One restart for all: systemd gives up on a unit that starts too often.
        restart = restart.or(remedy.lines().map(str::trim).find(|line| line.starts_with(RESTART)));
        let remedy = restart.map_or(remedy.into(), |restart| remedy.replace(restart, "restart=yes"));
        script += &format!("\n# {}: {}\n{remedy}\n", finding.check.as_str(), printable(&finding.message));
    }
    if let Some(restart) = restart {
        script += &format!("\nif [ \"${{restart:-}}\" = yes ]; then {restart}; fi\n");
    }
    script
}

/// A remedy as it works on this distribution, or the word that there is none.
pub(super) fn fitted(distribution: Distribution, remedy: &str) -> String {
    match distribution.managed_through() {
        None if distribution == Distribution::Unknown => remedy
            .replace(RESTART_KUBELET, "echo 'swapwarden: now restart kubelet, as this node does that' >&2"),
        None => remedy.replace(RESTART_KUBELET, &format!("{RESTART}{}", distribution.kubelet_units())),
        Some(_) if remedy.lines().all(|line| line.starts_with('#')) => remedy.into(),
        Some((name, way)) => {
            format!("# swapwarden has no remedy for this on {name}, whose nodes change through {way}.")
        }
    }
}

/// Settings as comments, on a node that is not changed through a shell. `section` is their place in Talos' config.
fn declared(node: &Patient, what: &str, section: &[&str], entries: &[String]) -> Option<String> {
    let (name, way) = node.distribution.managed_through()?;
    if node.distribution != Distribution::Talos {
        let entries = entries.join("\n#   ");
        return Some(format!("# If {name} allows it, set this {what} through {way}:\n#   {entries}"));
    }
    let keys = ["machine"].iter().chain(section).enumerate().map(|(depth, key)| (depth, format!("{key}:")));
    let lines = keys.chain(entries.iter().map(|entry| (section.len() + 1, entry.clone())));
    let patch: String = lines.map(|(depth, line)| format!("\n#   {}{line}", "  ".repeat(depth))).collect();
    Some(format!("# Apply this machine config patch with talosctl patch machineconfig:{patch}"))
}

/// A name from the input, if no shell, sed or udev rule would read anything into it.
pub fn inert(name: &str) -> Option<&str> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte));
    (plain && !name.is_empty() && !name.starts_with('-')).then_some(name)
}

pub(super) fn sysctl(node: &Patient, key: &str, value: u64) -> String {
    if let Some(remedy) = declared(node, "sysctl", &["sysctls"], &[format!("{key}: \"{value}\"")]) {
        return remedy;
    }
    let file =
        format!("/etc/sysctl.d/99-swapwarden-{}.conf", key.trim_start_matches("vm.").replace('_', "-"));
    format!("echo '{key} = {value}' > {file}\nsysctl -p {file}")
}

pub fn kernel_argument(argument: &str) -> String {
    format!(
        r#"# Takes effect at the next boot.
if command -v grubby > /dev/null; then
  grubby --update-kernel=ALL --args='{argument}'
else
  mkdir -p /etc/default/grub.d
  echo 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX {argument}"' >> /etc/default/grub.d/99-swapwarden.cfg
  update-grub
fi"#
    )
}

/// Sets top-level keys of the kubelet's config to values in YAML's flow style.
pub(super) fn kubelet_config(node: &Patient, check: Check, keys: &[(&str, String)]) -> String {
    let entries: Vec<String> = keys.iter().map(|(key, value)| format!("{key}: {value}")).collect();
    if let Some(remedy) = declared(node, "for the kubelet", &["kubelet", "extraConfig"], &entries) {
        return remedy;
    } else if node.distribution == Distribution::Unknown {
        return format!(
            "# Nothing shows how this node's kubelet is set up. Set this in its config, and start it anew:\n#   {}",
            entries.join("\n#   ")
        );
    }
    let setup = node.setup;
    if let Some(folder) =
        setup.kubelet_config_folder.as_deref().and_then(inert).or(node.distribution.drop_in_folder())
    {
        let entries: String = entries.iter().map(|entry| format!("  '{entry}' \\\n")).collect();
        return format!(
            r"printf '%s\n' 'apiVersion: kubelet.config.k8s.io/v1beta1' 'kind: KubeletConfiguration' \
{entries}  > {folder}/99-swapwarden-{}.conf
{RESTART_KUBELET}",
            check.as_str()
        );
    }
    let file = setup.kubelet_config_file.as_deref().and_then(inert);
    let file = file.map_or(format!("{KUBEADM_CONFIG} # kubeadm's path: the kubelet's --config"), Into::into);
    // Appends the new entry, and deletes the old one with the lines indented below it. That would ruin JSON.
    let edits = keys.iter().map(|(key, value)| {
        format!("  sed -i -e '$a {key}: {value}' \\\n    -e '/^{key}:/,/^[^ #]/{{/^{key}:/d;/^ /d}}' \"$config\"\n")
    });
    format!(
        r#"config={file}
if grep -q '^kind: ' "$config"; then
{}  {RESTART_KUBELET}
else
  echo "swapwarden: $config is not YAML: set {} there by hand" >&2
fi"#,
        edits.collect::<String>(),
        keys.iter().map(|(key, _)| *key).collect::<Vec<&str>>().join(" and ")
    )
}

/// Puts a swap area behind dm-crypt, with a new key at each boot.
pub fn encrypt(path: &str) -> String {
    let Some(path) = inert(path) else { return new_swap_device(&[]) };
    let name = path.rsplit('/').next().unwrap_or(path);
    // crypttab formats its device at each boot, when a name such as sdb may mean another disk.
    let device = if path.starts_with("/dev/") {
        format!(
            "$(find /dev/disk/by-id /dev/disk/by-partuuid /dev/disk/by-path -lname '*/{name}' 2> /dev/null | head -n 1)"
        )
    } else {
        path.into()
    };
    let mapped = format!("swap_{}", name.replace(['-', '.'], "_"));
    format!(
        r#"# Drain the node first: {path} is emptied. Needs systemd-cryptsetup.
device={device}
if [ -x /usr/lib/systemd/systemd-cryptsetup ] && [ "$(blkid -p -o value -s TYPE "$device")" = swap ] &&
  swapoff "$device"; then
  sed -i -E "s,^({path}|UUID=$(blkid -p -o value -s UUID "$device"))[[:space:]],#&," /etc/fstab
  wipefs -q -a "$device"
{}
else
  echo 'swapwarden: {path} was left as it is' >&2
fi"#,
        open_encrypted(&mapped)
    )
}

/// Sets up encrypted swap on a device that the operator names, and retires the `old` areas.
pub fn new_swap_device(old: &[&str]) -> String {
    let retire = old
        .iter()
        .filter_map(|path| inert(path))
        .map(|path| format!("\n  swapoff {path} && sed -i -E 's,^{path}[[:space:]],#&,' /etc/fstab"));
    format!(
        r#"# Set SWAP_DEVICE to a blank SSD of its own, as /dev/disk/by-id/NAME. Needs systemd-cryptsetup.
device=${{SWAP_DEVICE:-}}
if [ -x /usr/lib/systemd/systemd-cryptsetup ] && [ -b "$device" ] && [ -z "$(wipefs "$device")" ]; then
{}{}
  {RESTART_KUBELET}
else
  echo 'swapwarden: no swap was added: SWAP_DEVICE is not a blank device, or systemd-cryptsetup is missing' >&2
fi"#,
        open_encrypted("swap_disk"),
        retire.collect::<String>()
    )
}

fn open_encrypted(mapped: &str) -> String {
    format!(
        r#"  echo "{mapped} $device /dev/urandom plain,swap,cipher=aes-xts-plain64,size=512,nofail" >> /etc/crypttab
  echo '/dev/mapper/{mapped} none swap sw,nofail 0 0' >> /etc/fstab
  systemctl daemon-reload
  systemctl start systemd-cryptsetup@{mapped}.service dev-mapper-{mapped}.swap"#
    )
}
