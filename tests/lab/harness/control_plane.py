"""etcd and kube-apiserver on the host's loopback, and a client with every permission."""

import base64
import json
import ssl
import tempfile
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from . import host
from .json_lines import Json, JsonLines
from .machine import API_ADDRESS
from .processes import LabError, background, free_port, run, wait_for

# Where pods look for the API server.
SERVICE_ADDRESS = "10.96.0.1"


class ControlPlane:
    """A cluster, until `stack` closes: an empty one, unless `saved` is a folder that `save` wrote."""

    def __init__(self, stack: ExitStack, logs: Path, saved: Path | None = None) -> None:
        self._stack, self._logs = stack, logs
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="swapwarden-lab-")))
        if saved:
            run("cp", "--archive", f"{saved}/.", self._folder)
        self.port = free_port()
        self.authority, authority_key = self._certify("ca", "/CN=lab-ca")
        certificate, key = self._certify(
            "admin",
            "/O=system:masters/CN=lab",
            *("-CA", self.authority, "-CAkey", authority_key),
            *("-addext", "basicConstraints=CA:false"),
            *("-addext", f"subjectAltName=IP:127.0.0.1,IP:{API_ADDRESS},IP:{SERVICE_ADDRESS}"),
        )
        self._tls = ssl.create_default_context(cafile=self.authority)
        self._tls.load_cert_chain(certificate, key)
        self.admin = {"client-certificate-data": _encoded(certificate), "client-key-data": _encoded(key)}
        self.kubeconfig = self._folder / "kubeconfig"
        self.kubeconfig.write_text(self._kubeconfig(f"127.0.0.1:{self.port}", self.admin))

        etcd = f"http://127.0.0.1:{free_port()}"
        self.start(
            "etcd",
            f"--data-dir={self._folder}/etcd",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            "--unsafe-no-fsync",
        )
        self.start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--client-ca-file={self.authority}",
            "--authorization-mode=RBAC",
            f"--kubelet-client-certificate={certificate}",
            f"--kubelet-client-key={key}",
            "--kubelet-preferred-address-types=Hostname",
            f"--service-account-key-file={certificate}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=lab",
        )

    def start(self, program: str, *arguments: str) -> None:
        """Runs one of the Kubernetes programs for as long as the cluster."""
        log = self._logs / f"{program}.log"
        self._stack.enter_context(background(log, host.tools() / program, *arguments))

    def start_controllers(self, controllers: str, *options: str) -> None:
        """Runs these controllers of kube-controller-manager, and the scheduler."""
        common = (f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false")
        self.start("kube-controller-manager", *common, f"--controllers={controllers}", *options)
        self.start("kube-scheduler", *common)

    def save(self, folder: Path) -> None:
        """Copies the keys and the data. Nothing may be writing to the cluster."""
        # It can be a link to the cluster that this one came from.
        folder.unlink(missing_ok=True)
        run("cp", "--archive", "--sparse=always", self._folder, folder)

    def wait_until_ready(self) -> None:
        wait_for("the API server", lambda: self._request("GET", "/readyz"), 120)
        # No controller makes it. Pods that have no use for a token get none.
        path, account = "/api/v1/namespaces/default/serviceaccounts", {"name": "default"}
        if not self.get(path)["items"]:
            manifest = {"metadata": account, "automountServiceAccountToken": False}
            wait_for("the default service account", lambda: self.create(path, manifest), 30)

    def guest_kubeconfig(self, user: Json) -> str:
        return self._kubeconfig(f"{API_ADDRESS}:6443", user)

    def kubectl(self, *arguments: str | Path) -> str:
        return run(*self._kubectl(), *arguments)

    def get(self, path: str) -> Json:
        answer: Json = json.loads(self._request("GET", path))
        return answer

    def create(self, path: str, manifest: Json) -> Json:
        answer: Json = json.loads(self._request("POST", path, manifest))
        return answer

    def patch(self, path: str, changes: Json) -> None:
        self._request("PATCH", path, changes)

    def watch(self, name: str, path: str) -> JsonLines:
        """Records every change to a collection in the log NAME.jsonl."""
        log = self._logs / f"{name}.jsonl"
        # With etcd 3.4, a watch from the latest version times out.
        # Without a timeout of its own, the API server ends it after half an hour.
        url = f"{path}?watch=true&resourceVersion=0&timeoutSeconds=86400"
        self._stack.enter_context(background(log, *self._kubectl(), "get", "--raw", url))
        return JsonLines(log)

    def _request(self, method: str, path: str, body: Json | None = None) -> bytes:
        request = urllib.request.Request(
            f"https://127.0.0.1:{self.port}{path}",
            data=None if body is None else json.dumps(body).encode(),
            headers={"Content-Type": "application/" + ("merge-patch+json" if method == "PATCH" else "json")},
            method=method,
        )
        no_proxy = urllib.request.ProxyHandler({})
        opener = urllib.request.build_opener(no_proxy, urllib.request.HTTPSHandler(context=self._tls))
        try:
            with opener.open(request, timeout=30) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            raise LabError(f"{method} {path}: {error.read().decode()}") from error

    def _kubectl(self) -> list[str | Path]:
        cache = f"--cache-dir={self._folder}/kubectl"
        return [host.tools() / "kubectl", f"--kubeconfig={self.kubeconfig}", cache]

    def _certify(self, name: str, subject: str, *options: str | Path) -> tuple[Path, Path]:
        certificate, key = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        if certificate.exists():
            return certificate, key
        run(
            *("openssl", "req", "-x509", "-nodes", "-days", "3650", "-subj", subject),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-keyout", key, "-out", certificate, *options),
        )
        return certificate, key

    def _kubeconfig(self, address: str, user: Json) -> str:
        cluster = {"server": f"https://{address}", "certificate-authority-data": _encoded(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
        }
        return json.dumps(config)


def _encoded(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()
