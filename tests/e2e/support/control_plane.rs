//! A real etcd and kube-apiserver on loopback. `tests/tools.sh` installs them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Run, eventually, https, repository, write};

/// A child process that ends with its owner.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A port that no other test of this run gets. It is below those that the kernel hands out, so it stays free
/// until it is bound, and while its server restarts.
pub fn free_port() -> u16 {
    const FIRST: u32 = 16_384;
    const COUNT: u32 = 16_000;
    static TRIED: AtomicU32 = AtomicU32::new(0);
    // Runs that start together have close process IDs, and should search far apart.
    let start = std::process::id() % COUNT * 997;
    let ports = (0..COUNT).map(|_| FIRST + (start + TRIED.fetch_add(1, Ordering::Relaxed)) % COUNT);
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    ports.map(|port| u16::try_from(port).unwrap()).find(is_free).unwrap()
}

/// The folder of one of the sets of programs in `tests/tools.sh`.
pub fn tools(set: &'static str) -> PathBuf {
    static FOLDERS: Mutex<BTreeMap<&str, PathBuf>> = Mutex::new(BTreeMap::new());
    let install = || Run::of(Command::new(repository("tests/tools.sh")).arg(set), b"").ok().trim().into();
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner).entry(set).or_insert_with(install).clone()
}

fn tool(name: &str) -> Command {
    Command::new(tools("tools").join(name))
}

pub struct ControlPlane {
    api_server: Option<Process>,
    _etcd: Process,
    etcd_url: String,
    flags: &'static str,
    pub port: u16,
    /// Holds `ca.crt`, and `server.crt` and `server.key` for 127.0.0.1, which test servers can use too.
    pub folder: TempDir,
}

impl ControlPlane {
    /// Starts one for this test alone. They boot in turn, since that keeps a core busy. Then they are nearly idle.
    pub fn start() -> ControlPlane {
        ControlPlane::start_with("")
    }

    /// With more flags for the API server.
    pub fn start_with(flags: &'static str) -> ControlPlane {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = TempDir::new().unwrap();
        let new_key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let server =
            "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false -addext subjectAltName=IP:127.0.0.1";
        for (name, more) in [("ca", ""), ("server", server)] {
            let arguments = format!("{new_key} -subj /CN={name} -keyout {name}.key -out {name}.crt {more}");
            Run::of(tool("openssl").current_dir(&folder).args(arguments.split_whitespace()), b"").ok();
        }
        write(&folder, "tokens.csv", "admin,admin,admin,system:masters\n");
        let etcd_url = format!("http://127.0.0.1:{}", free_port());
        let arguments = format!(
            "--data-dir etcd --unsafe-no-fsync --listen-peer-urls http://127.0.0.1:{} \
             --listen-client-urls {etcd_url} --advertise-client-urls {etcd_url}",
            free_port()
        );
        let etcd = spawn("etcd", &folder, &arguments);
        let mut plane =
            ControlPlane { api_server: None, _etcd: etcd, etcd_url, flags, port: free_port(), folder };
        plane.kubeconfig("admin", "admin");
        plane.start_api_server();
        plane
    }

    pub fn start_api_server(&mut self) {
        let arguments = format!(
            "--etcd-servers {} --secure-port {} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
             --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 --authorization-mode RBAC \
             --tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv \
             --service-account-key-file server.crt --service-account-signing-key-file server.key \
             --service-account-issuer tests --disable-admission-plugins ServiceAccount \
             --kubelet-preferred-address-types InternalIP {}",
            self.etcd_url, self.port, self.flags
        );
        self.api_server = Some(spawn("kube-apiserver", &self.folder, &arguments));
        eventually("the API server is ready", || {
            let log = || fs::read_to_string(self.folder.path().join("kube-apiserver.log")).unwrap();
            assert!(self.api_server.as_mut().unwrap().0.try_wait().unwrap().is_none(), "{}", log());
            self.fetch("/readyz").and_then(|_| self.fetch("/api/v1/namespaces/default")).ok()
        });
    }

    /// Runs these of the controller manager's controllers.
    pub fn start_controllers(&self, names: &str) -> Process {
        let arguments =
            format!("--kubeconfig admin.conf --secure-port 0 --leader-elect=false --controllers {names}");
        spawn("kube-controller-manager", &self.folder, &arguments)
    }

    pub fn start_scheduler(&self) -> Process {
        spawn("kube-scheduler", &self.folder, "--kubeconfig admin.conf --secure-port 0 --leader-elect=false")
    }

    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Reads a path as the administrator. To poll with kubectl would keep a core busy.
    pub fn fetch(&self, path: &str) -> io::Result<String> {
        https::get(self.folder.path(), self.port, path, "admin")
    }

    /// Runs kubectl as the administrator. `arguments` are split at spaces.
    pub fn kubectl(&self, arguments: &str, stdin: &str) -> Run {
        Run::of(&mut self.kubectl_command(arguments), stdin.as_bytes())
    }

    pub fn kubectl_command(&self, arguments: &str) -> Command {
        let mut kubectl = tool("kubectl");
        kubectl.current_dir(&self.folder).args(["--kubeconfig", "admin.conf", "--cache-dir", "cache"]);
        kubectl.args(arguments.split_whitespace());
        kubectl
    }

    /// Creates an object, and returns it as stored.
    pub fn create(&self, object: &Value) -> Value {
        self.kubectl("create --validate=false -o json -f -", &object.to_string()).json()
    }

    /// A kubeconfig for a service account that exists.
    pub fn kubeconfig_for(&self, namespace: &str, account: &str) -> PathBuf {
        self.kubeconfig(
            account,
            self.kubectl(&format!("create token -n {namespace} {account}"), "").ok().trim(),
        )
    }

    pub fn kubeconfig(&self, name: &str, token: &str) -> PathBuf {
        let cluster =
            json!({"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": "ca.crt"});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "tests",
            "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": name}}],
            "clusters": [{"name": "tests", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
        });
        write(&self.folder, &format!("{name}.conf"), config.to_string());
        self.folder.path().join(format!("{name}.conf"))
    }
}

fn spawn(name: &str, folder: &TempDir, arguments: &str) -> Process {
    let log = File::create(folder.path().join(format!("{name}.log"))).unwrap();
    let mut command = tool(name);
    command
        .current_dir(folder)
        .args(arguments.split_whitespace())
        .stdout(log.try_clone().unwrap())
        .stderr(log);
    Process(command.spawn().unwrap())
}
