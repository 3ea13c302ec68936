"""Finding the real servers and running them on loopback.

Programs are looked for in the conda prefix that COPILOT_SERVERS names, then on PATH.
"""

import os
import pwd
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest


class MissingServerError(Exception):
    pass


@contextmanager
def or_skip():
    """Skip the test when a server is missing, or fail it under COPILOT_REQUIRE_SERVERS=1."""
    try:
        yield
    except MissingServerError as error:
        required = os.environ.get("COPILOT_REQUIRE_SERVERS") == "1"
        (pytest.fail if required else pytest.skip)(str(error))


def program(name):
    prefix = os.environ.get("COPILOT_SERVERS", "/opt/copilot-servers")
    found = shutil.which(name, path=f"{prefix}/bin{os.pathsep}{os.environ['PATH']}")
    if not found:
        raise MissingServerError(f"{name} is not installed; .ci/install-servers installs it")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def scratch():
    """Outside pytest's own folder, which an unprivileged server could not enter."""
    with tempfile.TemporaryDirectory(prefix="copilot-server-", ignore_cleanup_errors=True) as name:
        yield Path(name)


def unprivileged(folder):
    """Options for Popen. OpenSearch and Gitea refuse to run as root."""
    account = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
    options = {"env": {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": account.pw_name}}
    if os.getuid() == 0:
        for path in (folder, *folder.rglob("*")):
            os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)
        options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return options


@contextmanager
def running(command, folder, ready=None, *, client=None, **options):
    """A process that answers at the URL `ready`, and is killed with its children afterwards."""
    log = folder / f"{Path(command[0]).name}.log"
    with log.open("wb") as out:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            start_new_session=True,
            **options,
        )
    try:
        deadline = time.monotonic() + 180
        with httpx.Client(trust_env=False, **(client or {})) as probe:
            while ready and not _answers(probe, ready):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.05)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _answers(client, url):
    try:
        return client.get(url).is_success
    except httpx.HTTPError:
        return False


def certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    cert, key = folder / "server.crt", folder / "server.key"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", *subject]
    subprocess.run(
        [program("openssl"), *request, "-keyout", key, "-out", cert],
        check=True,
        capture_output=True,
    )
    return cert, key


@contextmanager
def prometheus(lines, config="global: {}"):
    """The URL of a Prometheus that holds these OpenMetrics lines."""
    server, promtool, port = program("prometheus"), program("promtool"), free_port()
    with scratch() as folder:
        (folder / "p.yml").write_text(config)
        with (folder / "m.om").open("w", encoding="utf-8") as out:
            out.writelines(f"{line}\n" for line in lines)
            out.write("# EOF\n")
        backfill = [
            promtool,
            "tsdb",
            "create-blocks-from",
            "openmetrics",
            "--max-block-duration=48h",
            "m.om",
            "data",
        ]
        subprocess.run(backfill, cwd=folder, check=True, capture_output=True)
        command = [
            server,
            "--config.file=p.yml",
            "--storage.tsdb.path=data",
            "--storage.tsdb.retention.time=10y",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        with running(command, folder, f"http://127.0.0.1:{port}/-/ready"):
            yield f"http://127.0.0.1:{port}"


@contextmanager
def opensearch():
    """A client for an empty OpenSearch."""
    prefix = Path(program("opensearch")).parent.parent
    home, url = prefix / "libexec/opensearch", f"http://127.0.0.1:{free_port()}"
    with scratch() as folder:
        for name in ("bin", "config", "agent"):
            if (home / name).exists():
                shutil.copytree(home / name, folder / name)
        for name in ("lib", "modules"):
            shutil.copytree(home / name, folder / name, copy_function=shutil.copyfile)
        for name in ("plugins", "logs"):
            (folder / name).mkdir()
        (folder / "config/opensearch.yml").write_text(
            "discovery.type: single-node\nnetwork.host: 127.0.0.1\n"
            f"http.port: {url.rpartition(':')[2]}\ntransport.port: {free_port()}\n"
            "cluster.routing.allocation.disk.threshold_enabled: false\n"
        )
        options = unprivileged(folder)
        options["env"] |= {
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
            "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m",
        }
        ready = f"{url}/_cluster/health?wait_for_status=yellow"
        with (
            running([str(folder / "bin/opensearch")], folder, ready, **options),
            httpx.Client(base_url=url, timeout=300, trust_env=False) as client,
        ):
            yield client


@dataclass
class Gitea:
    url: str
    tokens: dict[str, str]
    client: httpx.Client

    def api(self, user, method, path, **options):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        reply = self.client.request(method, f"{self.url}/api/v1{path}", headers=headers, **options)
        return reply.raise_for_status().json() if reply.content else None

    def new_repo(self, name):
        """One that ana owns and bo may write to."""
        self.api("ana", "POST", "/user/repos", json={"name": name})
        self.api("ana", "PUT", f"/repos/ana/{name}/collaborators/bo", json={"permission": "write"})
        return f"ana/{name}"

    def issues(self, repo):
        found = []
        while page := self.api(
            "ana",
            "GET",
            f"/repos/{repo}/issues",
            params={"state": "all", "limit": 50, "page": len(found) // 50 + 1},
        ):
            found += page
            if len(page) < 50:
                break
        return found


@contextmanager
def gitea():
    """A Gitea with the users ana and bo. The token `narrow` is ana's, for issues alone."""
    server, port = program("gitea"), free_port()
    url = f"http://127.0.0.1:{port}"
    with scratch() as folder:
        (folder / "app.ini").write_text(
            f"[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL={url}/\n"
            "DISABLE_SSH=true\nOFFLINE_MODE=true\n"
            "[database]\nDB_TYPE=sqlite3\nSQLITE_JOURNAL_MODE=WAL\n[security]\nINSTALL_LOCK=true\n"
            "[cron.update_checker]\nENABLED=false\n[actions]\nENABLED=false\n"
        )
        options = unprivileged(folder)
        options["env"]["GITEA_WORK_DIR"] = str(folder)
        command = [server, "-c", str(folder / "app.ini")]

        def run(words):
            done = subprocess.run(
                [*command, *words.split()],
                cwd=folder,
                check=True,
                capture_output=True,
                text=True,
                **options,
            )
            return done.stdout.strip()

        run("migrate")
        for user in ("ana", "bo"):
            run(
                f"admin user create --username {user} --password test-password "
                f"--email {user}@example.test --must-change-password=false"
            )
        with (
            running([*command, "web"], folder, f"{url}/api/v1/version", **options),
            httpx.Client(timeout=60, trust_env=False) as client,
        ):
            wanted = {"ana": ("ana", "all"), "bo": ("bo", "all"), "narrow": ("ana", "write:issue")}
            tokens = {
                name: client.post(
                    f"{url}/api/v1/users/{user}/tokens",
                    auth=(user, "test-password"),
                    json={"name": name, "scopes": [scope]},
                ).json()["sha1"]
                for name, (user, scope) in wanted.items()
            }
            yield Gitea(url, tokens, client)


@dataclass
class Cluster:
    kubeconfig: Path
    program: str

    def kubectl(self, words, *more):
        command = [
            self.program,
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.kubeconfig.parent}/cache",
            *words.split(),
            *more,
        ]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def roll(self, namespace, name, words, revision):
        """Change a Deployment, and wait until the controller has made that revision."""
        self.kubectl(f"-n {namespace} {words}")
        path = r"{.metadata.annotations.deployment\.kubernetes\.io/revision}"
        self.kubectl(f"-n {namespace} wait deployment/{name} --for=jsonpath={path}={revision}")

    def table(self, **more):
        return {
            "kind": "kubernetes",
            "kubectl": self.program,
            "kubeconfig": str(self.kubeconfig),
            **more,
        }


def kubeconfig(url, cert):
    """The context `admin` may do anything, and `guest` nothing."""
    return (
        "apiVersion: v1\nkind: Config\ncurrent-context: admin\n"
        f"clusters: [{{name: c, cluster: {{server: '{url}', certificate-authority: '{cert}'}}}}]\n"
        "users: [{name: admin, user: {token: admin}}, {name: guest, user: {token: guest}}]\n"
        "contexts: [{name: admin, context: {cluster: c, user: admin}},"
        " {name: guest, context: {cluster: c, user: guest}}]\n"
    )


@contextmanager
def kubernetes():
    """A control plane without nodes: pods never run, but revisions are real."""
    etcd, api, manager, kubectl = map(
        program, ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
    )
    store, peer, port = (
        f"http://127.0.0.1:{free_port()}",
        f"http://127.0.0.1:{free_port()}",
        free_port(),
    )
    url = f"https://127.0.0.1:{port}"
    with scratch() as folder, ExitStack() as stack:
        cert, key = certificate(folder)
        (folder / "tokens.csv").write_text(
            'admin,admin,1,"system:masters"\nguest,guest,2,"guests"\n'
        )
        (folder / "kubeconfig").write_text(kubeconfig(url, cert))
        options = (
            f"--data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store} "
            f"--listen-peer-urls={peer} --initial-advertise-peer-urls={peer} "
            f"--initial-cluster=default={peer}"
        )
        stack.enter_context(running([etcd, *options.split()], folder, f"{store}/health"))
        options = (
            f"--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 "
            f"--endpoint-reconciler-type=none --secure-port={port} --tls-cert-file={cert} "
            f"--tls-private-key-file={key} --token-auth-file=tokens.csv --authorization-mode=RBAC "
            f"--service-account-key-file={key} --service-account-signing-key-file={key} "
            "--service-account-issuer=https://127.0.0.1 --service-cluster-ip-range=10.0.0.0/24 "
            "--disable-admission-plugins=ServiceAccount"
        )
        client = {
            "verify": ssl.create_default_context(cafile=cert),
            "headers": {"Authorization": "Bearer admin"},
        }
        stack.enter_context(
            running([api, *options.split()], folder, f"{url}/readyz", client=client)
        )
        options = (
            "--kubeconfig=kubeconfig --controllers=deployment,replicaset "
            "--leader-elect=false --secure-port=0"
        )
        stack.enter_context(running([manager, *options.split()], folder))
        yield Cluster(folder / "kubeconfig", kubectl)
