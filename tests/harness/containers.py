"""A node's files and cgroups as containerd, CRI-O, the kubelet, Docker and Podman lay them out.

Paths and keys are those of containerd's core/runtime/v2/bundle.go and internal/cri/annotations, CRI-O's
server/container_create.go, the kubelet's kuberuntime/helpers.go and legacy.go, Moby's container.go, and
containers.go of containers/storage.
"""

import hashlib
import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.sandbox import Sandbox

SECRET = "PASSWORD=not-for-the-store"


def container_id(*words: str) -> str:
    return hashlib.sha256("/".join(words).encode()).hexdigest()


@dataclass
class Pod:
    namespace: str
    name: str

    @property
    def uid(self) -> str:
        return str(uuid.UUID(self.id("")[:32]))

    def id(self, container: str) -> str:
        return container_id(self.namespace, self.name, container)

    def labels(self, container: str) -> dict[str, str]:
        return {
            "io.kubernetes.container.name": container,
            "io.kubernetes.pod.name": self.name,
            "io.kubernetes.pod.namespace": self.namespace,
            "io.kubernetes.pod.uid": self.uid,
        }

    def systemd_cgroup(self, leaf: str) -> str:
        return f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{self.uid.replace('-', '_')}.slice/{leaf}"


class Node:
    """Each method writes one container's files under `root`, and returns its cgroup's path."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def of(cls, sandbox: Sandbox) -> "Node":
        """The one that the sandbox's daemons read."""
        return cls(sandbox.directory / "host")

    def write(self, path: str, text: str, owner: int = 0) -> None:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.parent.chmod(0o700)
        file.chmod(0o600)
        for made in file, file.parent:
            os.chown(made, owner, owner)

    def bundle(self, folder: str, annotations: dict[str, str]) -> None:
        process = {"user": {"uid": 0, "gid": 0}, "args": ["/app"], "env": [SECRET], "cwd": "/"}
        spec = {"ociVersion": "1.2.0", "process": process, "root": {"path": "rootfs"}, "annotations": annotations, "linux": {}}
        self.write(f"{folder}/config.json", json.dumps(spec))

    def containerd(self, pod: Pod, container: str, state: str = "run/containerd") -> str:
        """An empty `container` is the pause container."""
        own = {"container-type": "container", "container-name": container} if container else {"container-type": "sandbox"}
        about = {**own, "sandbox-id": pod.id(""), "sandbox-name": pod.name, "sandbox-namespace": pod.namespace, "sandbox-uid": pod.uid}
        annotations = {f"io.kubernetes.cri.{key}": value for key, value in sorted(about.items())}
        self.bundle(f"{state}/io.containerd.runtime.v2.task/k8s.io/{pod.id(container)}", annotations)
        return pod.systemd_cgroup(f"cri-containerd-{pod.id(container)}.scope")

    def crio(self, pod: Pod, container: str) -> str:
        full_name = f"k8s_{container}_{pod.name}_{pod.namespace}_{pod.uid}_0"
        own = {"io.kubernetes.cri-o.Labels": json.dumps(pod.labels(container)), "io.kubernetes.cri-o.Name": full_name}
        self.bundle(f"run/containers/storage/overlay-containers/{pod.id(container)}/userdata", {**own, **pod.labels(container)})
        return pod.systemd_cgroup(f"crio-{pod.id(container)}.scope/container")

    def pod_logs(self, pod: Pod) -> None:
        (self.root / f"var/log/pods/{pod.namespace}_{pod.name}_{pod.uid}").mkdir(parents=True, exist_ok=True)

    def kubelet(self, pod: Pod, container: str) -> str:
        """Only the kubelet's logs, as under a runtime whose state is elsewhere; with its cgroupfs driver."""
        self.pod_logs(pod)
        link = self.root / "var/log/containers" / (f"{pod.name}_{pod.namespace}_{container}-{pod.id(container)}"[:251] + ".log")
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(f"/var/log/pods/{pod.namespace}_{pod.name}_{pod.uid}/{container}/0.log")
        return f"kubepods/besteffort/pod{pod.uid}/{pod.id(container)}"

    def docker(self, name: str, labels: dict[str, str], id: str = "", data_root: str = "var/lib/docker") -> str:
        id = id or container_id(name)
        config = {"Hostname": id[:12], "Env": [SECRET], "Image": "shop:1", "Labels": labels}
        mounts = {"/data": {"Name": "a_volume", "Driver": "local"}}
        state = {"State": {"Running": True, "Pid": 1}, "ID": id, "Config": config, "Name": f"/{name}", "MountPoints": mounts}
        self.write(f"{data_root}/containers/{id}/config.v2.json", json.dumps(state))
        return f"system.slice/docker-{id}.scope"

    def podman(self, name: str, user: int = 0, file: str = "containers.json") -> str:
        def entry(one: str) -> dict[str, Any]:
            return {"id": container_id(one), "names": [one], "image": container_id("image"), "metadata": json.dumps({"name": one})}

        storage = "home/ann/.local/share" if user else "var/lib"
        entries = [entry("before"), entry(name), entry("after")]
        self.write(f"{storage}/containers/storage/overlay-containers/{file}", json.dumps(entries), user)
        if not user:
            return f"machine.slice/libpod-{container_id(name)}.scope/container"
        self.write("etc/passwd", f"root:x:0:0:root:/root:/bin/sh\nann:x:{user}:{user}:Ann,,,:/home/ann:/bin/sh\n")
        return f"user.slice/user-{user}.slice/user@{user}.service/user.slice/libpod-{container_id(name)}.scope/container"
