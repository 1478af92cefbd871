"""A real kube-apiserver and its etcd, on loopback. With no kubelet or controller, it checks objects and runs none."""

import secrets
import subprocess

import yaml

from tests.deploy.files import tool
from tests.support import servers


class Etcd(servers._Server):
    @property
    def url(self):
        return f"http://{self.host}:{self.port}"

    def command(self):
        peer = f"http://{self.host}:{servers.free_port()}"
        urls = {
            "listen-client": self.url,
            "advertise-client": self.url,
            "listen-peer": peer,
            "initial-advertise-peer": peer,
        }
        return [
            tool("etcd"),
            *(f"--{name}-urls={url}" for name, url in urls.items()),
            f"--initial-cluster=default={peer}",
        ]

    def answers(self):
        return "ready to serve client requests" in (self.folder / "server.log").read_text()


class ApiServer(servers._Server):
    def __init__(self, etcd):
        super().__init__()
        self._etcd = etcd

    def set_up(self):
        token = secrets.token_hex(16)
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", self.folder / "accounts.key", "2048"], check=True)
        cluster = {"server": f"https://{self.host}:{self.port}", "certificate-authority": "certs/apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.folder / "config").write_text(yaml.safe_dump(config))
        path = f"{tool('kubectl').removesuffix('/kubectl')}:/usr/bin:/bin"
        self._env = {"KUBECONFIG": str(self.folder / "config"), "HOME": str(self.folder), "PATH": path}

    def command(self):
        options = {
            "bind-address": self.host,
            "advertise-address": self.host,
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "etcd-servers": self._etcd.url,
            "cert-dir": "certs",
            "token-auth-file": "tokens.csv",
            "service-account-issuer": "test",
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
            "service-cluster-ip-range": "10.0.0.0/24",
        }
        return [tool("kube-apiserver"), *(f"--{name}={value}" for name, value in options.items())]

    def answers(self):
        return self.shell("kubectl get --raw /readyz").returncode == 0

    def stop(self):
        self.kill()

    def shell(self, script, **options):
        return subprocess.run(["bash", "-ec", script], env=self._env, capture_output=True, text=True, **options)
