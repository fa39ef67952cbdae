"""Processes get their pod's and container's names from the node's files, and those names work everywhere."""

import os
import re
from typing import Any

import pytest

from harness.containers import SECRET, Node, Pod, container_id
from harness.daemon import Daemon, pilotlight
from harness.paths import ROOT, workload
from harness.receiver import Receiver
from harness.sandbox import Sandbox
from harness.waiting import wait_for

Names = tuple[str, str, str, str]
NO_NAMES = ("", "", "", "")
CART = Pod("shop", "cart-7d9c5b6f4-x2x9z")


def names_of(row: dict[str, Any]) -> Names:
    return row["namespace"], row["pod"], row["container_name"], row["workload"]


def start(sandbox: Sandbox, cgroup: str, *command: Any) -> int:
    return sandbox.spawn(*command or ("sleep", 600), cgroup=sandbox.child_cgroup(cgroup)).pid


def wait_for_names(daemon: Daemon, expected: dict[int, Names]) -> None:
    found: dict[int, Names] = {}

    def all_are_named() -> bool:
        rows = daemon.json("processes", limit=1000)["processes"]
        found.update({row["pid"]: names_of(row) for row in rows if row["pid"] in expected and not row["exited"]})
        return found == expected

    try:
        wait_for(all_are_named, "the names")
    finally:
        assert found == expected


def with_the_units_capabilities() -> list[str]:
    unit = (ROOT / "systemd/pilotlight.service").read_text()
    names = re.findall(r"CAP_(\w+)", re.findall(r"^CapabilityBoundingSet=.*", unit, re.MULTILINE)[0])
    return ["setpriv", "--no-new-privs", "--bounding-set=-all," + ",".join(f"+{name.lower()}" for name in names)]


def test_each_runtimes_containers_are_named(sandbox: Sandbox) -> None:
    node = Node.of(sandbox)
    db, agent, job = Pod("shop", "db-0"), Pod("kube-system", "agent-b7x2k"), Pod("batch", "report-29979360-q8z4n")
    long, old, late = Pod("n" * 63, "p" * 60 + "-12"), Pod("shop", "old-0"), Pod("shop", "late-0")
    node.pod_logs(db)
    node.pod_logs(late)
    node.write("etc/docker/daemon.json", '{\n  "log-driver": "local",\n  "data-root": "/mnt/docker"\n}\n')
    node.docker(f"k8s_app_{old.name}", old.labels("app"), old.id("app"), "mnt/docker")
    compose = {"com.docker.compose.project": "shop", "com.docker.compose.service": "web"}
    expected = {
        node.containerd(CART, "server"): ("shop", CART.name, "server", "cart"),
        node.containerd(CART, ""): ("shop", CART.name, "POD", "cart"),
        node.containerd(agent, "agent", "run/k3s/containerd"): ("kube-system", agent.name, "agent", "agent"),
        node.crio(db, "postgres"): ("shop", "db-0", "postgres", "db"),
        db.systemd_cgroup(f"crio-conmon-{db.id('postgres')}.scope"): ("shop", "db-0", "", "db"),
        node.kubelet(job, "make-report"): ("batch", job.name, "make-report", "report"),
        node.kubelet(long, "c" * 63): (long.namespace, long.name, "c" * 63, "p" * 60),
        old.systemd_cgroup(f"docker-{old.id('app')}.scope"): ("shop", "old-0", "app", "old"),
        f"kubepods/besteffort/pod{late.uid}/{late.id('app')}": ("shop", "late-0", "", "late"),
        node.docker("shop-web-1", compose, data_root="mnt/docker"): ("", "", "shop-web-1", "shop-web"),
        node.docker("from_an_image", CART.labels("server"), data_root="mnt/docker"): ("", "", "from_an_image", ""),
        node.podman("cache"): ("", "", "cache", ""),
        node.podman("once", file="volatile-containers.json"): ("", "", "once", ""),
        node.podman("rootless", user=1000): ("", "", "rootless", ""),
        f"system.slice/docker-{container_id('unknown')}.scope": NO_NAMES,
        "system.slice/web.service": NO_NAMES,
    }
    pids = {cgroup: start(sandbox, cgroup) for cgroup in list(expected)[::2]}
    daemon = Daemon(sandbox, prefix=with_the_units_capabilities())
    pids |= {cgroup: start(sandbox, cgroup) for cgroup in list(expected)[1::2]}
    wait_for_names(daemon, {pids[cgroup]: names for cgroup, names in expected.items()})
    assert re.search(rf"sleep .* shop/{CART.name}/server\n", daemon.text("processes", comm="sleep", format="text"))
    daemon.stop()
    assert not any(SECRET.encode() in file.read_bytes() for file in daemon.db.parent.glob("profiles.db*") if file.is_file())

    # The names stay with the processes once the files are gone.
    node.root.rename(sandbox.directory / "gone")
    wait_for_names(Daemon(sandbox), {pids[cgroup]: names for cgroup, names in expected.items()})


def test_names_that_are_written_after_the_start_are_found(sandbox: Sandbox) -> None:
    node = Node.of(sandbox)
    node.pod_logs(CART)
    daemon = Daemon(sandbox)
    pid = start(sandbox, f"kubepods/besteffort/pod{CART.uid}/{CART.id('server')}")
    wait_for_names(daemon, {pid: ("shop", CART.name, "", "cart")})
    node.kubelet(CART, "server")
    wait_for_names(daemon, {pid: ("shop", CART.name, "server", "cart")})

    # A process that has gone before its container's files are read gets its names too.
    job = Pod("batch", "report-29979360-q8z4n")
    sandbox.run(workload("spinner_b"), 300, cgroup=sandbox.child_cgroup(node.containerd(job, "report")))
    daemon.wait_for_weight(1, "^spinner_b", workload="report")

    moved = start(sandbox, node.docker("cache", {}), workload("spinner_a"), 600000)
    wait_for_names(daemon, {moved: ("", "", "cache", "")})
    (sandbox.child_cgroup("plain") / "cgroup.procs").write_text(str(moved))
    wait_for_names(daemon, {moved: NO_NAMES})


def test_names_select_group_and_are_pushed(sandbox: Sandbox) -> None:
    node = Node.of(sandbox)
    twin = Pod("staging", CART.name)
    with Receiver() as receiver:
        targets = ("pyroscope", "parca", "otlp")
        daemon = Daemon(sandbox, "--push-interval", "1s", "--push-host", "h1", *(f"--{one}={receiver.url}" for one in targets))
        places = [node.containerd(CART, "server"), node.crio(twin, "proxy"), node.docker("cache", {})]
        pids = [start(sandbox, place, workload(program), 600000) for place, program in zip(places, ("spinner_a", "spinner_b", "spinner_b"))]
        wait_for_names(daemon, dict(zip(pids, [("shop", CART.name, "server", "cart"), ("staging", CART.name, "proxy", "cart"), ("", "", "cache", "")])))
        for pid in pids:
            daemon.wait_for_weight(20, pid=pid)

        def pushed() -> list[dict[str, str]]:
            return [one.labels for one in receiver.profiles if one.value_type == "cpu"]

        ours = {"__name__": "process_cpu", "host": "h1", "service_name": "cart", "unit": places[0].split("/")[-1], "container": CART.id("server")}
        ours |= {"container_name": "server", "pod": CART.name, "namespace": "shop", "workload": "cart"}
        otlp = {"__name__": "process_cpu", "host.name": "h1", "service.name": "cart", "systemd.unit": ours["unit"], "container.id": CART.id("server")}
        otlp |= {"k8s.container.name": "server", "k8s.pod.name": CART.name, "k8s.namespace.name": "shop"}
        for target, labels in zip(targets, (ours, ours, otlp)):
            wait_for(lambda: any((one.target, one.labels) == (target, labels) for one in receiver.profiles), f"the pod at {target}")
        wait_for(lambda: any(one.get("container.name") == one.get("service.name") == "cache" for one in pushed()), "Docker's container")
        daemon.json("pause", "POST")
    assert not receiver.faults

    programs = ["spinner_a", "spinner_b"]  # and not what each was before its exec
    shop, staging, cache = (daemon.folded(pid=pid, comm=programs).total for pid in pids)
    cases: list[tuple[dict[str, Any], float]] = [
        ({"pod": CART.name}, shop + staging),
        ({"pod": f"shop/{CART.name}"}, shop),
        ({"pod": CART.name, "namespace": "staging"}, staging),
        ({"namespace": ["shop", "staging"]}, shop + staging),
        ({"workload": "cart"}, shop + staging),
        ({"container": "proxy"}, staging),
        ({"container": ["cache", CART.id("server")[:5]]}, cache + shop),
        ({"pod": "cart"}, 0),
    ]
    for query, total in cases:
        assert daemon.folded(comm=programs, **query).total == total, query
    grouped = daemon.folded(group="pod", comm=programs)
    assert [grouped.weight(f"^{root};") for root in (f"shop/{CART.name}", f"staging/{CART.name}", "spinner_b")] == [shop, staging, cache]
    for by, keys in ("pod", {f"shop/{CART.name}", f"staging/{CART.name}", "(none)"}), ("container", {"server", "proxy", "cache"}), ("workload", {"cart", "(none)"}):
        assert {series["name"] for series in daemon.json("timeline", by=by, comm=programs)["series"]} == keys

    for name, flag in ("cart", "workload"), ("proxy", "container"), (CART.name, "pod"):
        assert f"{flag}={name}" in pilotlight("why", name, "--db", daemon.db).stdout

    snapshot = sandbox.directory / "snapshot.db"
    snapshot.write_bytes(daemon.request("/api/v1/snapshot", namespace="shop").body)
    served = Daemon(sandbox, command="serve", db=snapshot)
    assert {names_of(row) for row in served.json("processes")["processes"]} == {("shop", CART.name, "server", "cart")}


@pytest.mark.full
def test_a_neighbour_outside_the_scope_is_named(sandbox: Sandbox) -> None:
    ours = sandbox.child_cgroup("web.service")
    daemon = Daemon(sandbox, scope=["--cgroup", ours])
    pinned = ("taskset", "-c", max(os.sched_getaffinity(0)))
    sandbox.spawn(*pinned, workload("spinner_a"), 600000, cgroup=ours)
    start(sandbox, Node.of(sandbox).containerd(CART, "server"), *pinned, workload("spinner_b"), 600000)
    row = rf"shop/{CART.name} +no +shop/{CART.name}/server\n"
    wait_for(lambda: re.search(row, daemon.text("contenders", format="text", group="pod", limit=1000)), "the neighbour's pod")
    assert f"shop/{CART.name}/server" in [one.get("container_path") for one in daemon.json("contenders")["cgroups"]]


@pytest.mark.full
@pytest.mark.parametrize("flags, name", [((), "cache"), (("--disable", "containers"), "")])
def test_a_container_has_its_name_at_first_sight_unless_that_is_disabled(sandbox: Sandbox, flags: tuple[str, ...], name: str) -> None:
    daemon = Daemon(sandbox, *flags)
    start(sandbox, Node.of(sandbox).docker("cache", {}), workload("spinner_a"), 600000)
    (row,) = wait_for(lambda: list[Any](daemon.json("processes", comm="spinner_a")["processes"]), "the process")
    assert (row["container"], row["container_name"]) == (container_id("cache"), name)
