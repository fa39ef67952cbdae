""".NET's frames. Debian has no .NET, and conda-forge's is large, so all of these are `full`."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.languages import (
    FLAWED,
    RATE,
    Split,
    ask_in_turn,
    assert_disabled,
    assert_releases_match,
    assert_split,
    chain,
    unsupported_finding,
)
from harness.paths import GUEST, workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word

pytestmark = pytest.mark.full
VERSIONS = ["dotnet-sdk=8", "dotnet-runtime=9", "dotnet-sdk=10"]
SOURCE = workload_source("dotnet_shapes.cs")
OPTIONS = {"configProperties": {"System.Globalization.Invariant": True}}


def own(*methods: str) -> list[str]:
    return [f"Store.Program.{method}" for method in methods]


NAMES = Split(
    "Store.Program.Descend", "Store.Program.Split", ["Store.Shop.Sixty", "Store.Shop.Till.Thirty", *own("Zehn_größe")], "Store.Program.Spin"
)


def root(package: str) -> Path:
    return conda_prefix(package) / "lib" / "dotnet"


def compiler(package: str, output: Path, target: str = VERSIONS[0]) -> list[Word]:
    """The command with which one package's compiler builds the workload for another's libraries."""
    references = [f"-r:{path}" for path in root(target).glob("shared/Microsoft.NETCore.App/*/System*.dll")]
    csc = next(root(package).glob("sdk/*/Roslyn/bincore/csc.dll"))
    return [root(package) / "dotnet", csc, "-nologo", "-optimize", f"-out:{output}", *references, SOURCE]


def build(directory: Path, target: str = VERSIONS[0]) -> Path:
    path = directory / "shapes.dll"
    subprocess.run([str(word) for word in compiler(VERSIONS[0], path, target)], check=True)
    framework = {"framework": {"name": "Microsoft.NETCore.App", "version": "6.0.0"}, "rollForward": "Major"}
    path.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {**framework, **OPTIONS}}))
    return path


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build(tmp_path_factory.mktemp("dotnet"))


@pytest.mark.guest
@pytest.mark.parametrize("package", VERSIONS)
def test_a_known_split_comes_out_with_types_and_thread_names(sandbox: Sandbox, program: Path, package: str) -> None:
    sandbox.spawn_ready(root(package) / "dotnet", program, "split")
    daemon = Daemon(sandbox, *RATE)
    assert_split(daemon, NAMES)
    assert daemon.folded(group="thread").share("A thread with a long name", of=chain(NAMES.spin)) > (0.5 if GUEST else 0.99)
    assert re.search(r"\.NET \d+", daemon.text("status"))


@pytest.mark.parametrize("tiers", ["1", "0"])
@pytest.mark.parametrize("package", VERSIONS)
def test_every_way_of_calling_has_a_readable_name(sandbox: Sandbox, program: Path, package: str, tiers: str) -> None:
    """Without tiers, the libraries keep their ReadyToRun code."""
    daemon = Daemon(sandbox, *RATE)
    sandbox.spawn_ready(root(package) / "dotnet", program, "mixed", env={**os.environ, "DOTNET_TieredCompilation": tiers})
    profile = daemon.settled(5000, chain(*own("Mixed")))
    assert profile.share(FLAWED) <= 0.01, profile.only(FLAWED)
    for expected in [
        chain(*own("Mixed", "Callback")) + r"(;System\.Collections\.Generic\.List<T>\.ForEach_\[j\])?" + chain(*own("Callback.lambda", "Spin")),
        chain(*own("Mixed"), "Store.Box<T>.Fill<U>", *own("Spin")),
        chain(*own("Mixed"), "lambda_method", *own("Spin")),
        r"ThreadPoolWorkQueue\.Dispatch.*" + chain(*own("Awaiting", "Spin")),
        chain(*own("Compressing")) + r".*;System\.IO\.Compression\..*;CompressionNative_Deflate",
        chain(*own("Serializing")) + r".*;System\.Text\.Json\..*Converter<",
    ]:
        assert profile.weight(expected) >= 20, (expected, profile)
    assert profile.share(chain(*own("Main", "Mixed")), of=chain(*own("Mixed"))) > 0.99
    assert profile.weight(chain(*own("Mixed", "Mixed"))) == 0
    daemon.wait_for_weight(1000, chain(*own("Sleeper")), kind="offcpu")


@pytest.mark.parametrize("tiers", ["1", "0"])
@pytest.mark.parametrize("package", VERSIONS)
def test_a_wait_for_a_lock_is_a_stall_and_the_runtimes_own_threads_are_idle(
    sandbox: Sandbox, program: Path, package: str, tiers: str
) -> None:
    """Without tiers, the JIT inlines Monitor.Enter at once."""
    sandbox.spawn_ready(root(package) / "dotnet", program, "locked", env={**os.environ, "DOTNET_TieredCompilation": tiers})
    daemon = Daemon(sandbox, *RATE)
    daemon.wait_for_weight(200_000, "Rival", kind="offcpu", reason="lock", hide_idle=1)
    stalls = daemon.wait_for_weight(2_000_000, kind="offcpu", state="sleeping", hide_idle=1, from_=f"{time.time():.3f}")
    assert stalls.share("Rival") > 0.99


@pytest.mark.parametrize("package", VERSIONS)
def test_a_consumer_stays_idle_once_it_is_optimized(sandbox: Sandbox, program: Path, package: str) -> None:
    sandbox.spawn_ready(root(package) / "dotnet", program, "idle")
    daemon = Daemon(sandbox, *RATE)
    daemon.wait_for_weight(2_000_000, chain(*own("Consume")), kind="offcpu")
    since = f"{time.time():.3f}"
    waits = daemon.wait_for_weight(2_000_000, chain(*own("Consume")), kind="offcpu", state="sleeping", from_=since)
    stalls = daemon.folded(kind="offcpu", state="sleeping", hide_idle=1, from_=since)
    assert stalls.total < 0.01 * waits.total, "\n".join(stalls.stacks)


def test_disable_leaves_native_frames(sandbox: Sandbox, program: Path) -> None:
    sandbox.spawn_ready(root(VERSIONS[0]) / "dotnet", program, "split")
    assert_disabled(sandbox, "dotnet")


def test_a_function_is_the_same_in_two_releases(sandbox: Sandbox, program: Path) -> None:
    def start(folder: Path) -> int:
        shutil.copytree(program.parent, folder)
        return sandbox.spawn_ready(root(VERSIONS[0]) / "dotnet", folder / program.name, "split").pid

    assert_releases_match(sandbox, start)


def test_a_self_contained_program_is_named(sandbox: Sandbox, program: Path) -> None:
    home = sandbox.directory / "shop"
    shutil.copytree(next(root(VERSIONS[0]).glob("shared/Microsoft.NETCore.App/*")), home)
    shutil.copy(next(root(VERSIONS[0]).glob("host/fxr/*/libhostfxr.so")), home)
    shutil.copy(program, home)
    (home / "shapes.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": OPTIONS}))
    # The SDK makes a program's launcher by writing its name over this placeholder.
    launcher = next(root(VERSIONS[0]).glob("sdk/*/AppHostTemplate/apphost")).read_bytes()
    placeholder = b"c3ab8ff13720e8ad9047dd39466b3c8974e592c2fa383d4a3960714caef0c4f2"
    (home / "shapes").write_bytes(launcher.replace(placeholder, b"shapes.dll".ljust(len(placeholder), b"\0")))
    (home / "shapes").chmod(0o755)
    sandbox.spawn_ready(home / "shapes", "split", env={**os.environ, "LD_LIBRARY_PATH": str(conda_prefix(VERSIONS[0]) / "lib")})
    assert_split(Daemon(sandbox, *RATE), NAMES)


def test_an_asp_net_service_is_named(sandbox: Sandbox) -> None:
    home = root("dotnet-aspnetcore=8")
    path = sandbox.directory / "service.dll"
    references = [f"-r:{library}" for library in home.glob("shared/*/*/*.dll")]
    command = [*compiler(VERSIONS[0], path)[:5], *references, workload_source("dotnet_service.cs")]
    subprocess.run([str(word) for word in command], check=True)
    framework = {"framework": {"name": "Microsoft.AspNetCore.App", "version": "8.0.0"}}
    path.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {**framework, **OPTIONS}}))
    sandbox.spawn(home / "dotnet", path, sandbox.directory / "http.sock")
    ask_in_turn(sandbox, ["/cart"])
    daemon = Daemon(sandbox, *RATE)
    profile = daemon.settled(8000, chain("Program.Main.lambda"))
    stacks = daemon.json("status")["collector"]["stacks"]
    assert stacks["finished_on_host"] < 0.3 * stacks["complete"], "although the JIT keeps mapping its heap anew"
    assert profile.share(FLAWED) <= 0.01, profile.only(FLAWED)
    assert profile.weight(r";Microsoft\.AspNetCore\.Server\.Kestrel\.\S*HttpProtocol\.ProcessRequests")
    assert profile.share(r";System\.Text\.Json\.") > 0.1


def test_an_old_version_keeps_its_native_frames_and_gets_a_finding(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(root("dotnet-runtime=6") / "dotnet", build(sandbox.directory, "dotnet-runtime=6"), "split")
    daemon = Daemon(sandbox, *RATE)
    assert "only 8 to 10" in unsupported_finding(daemon)
    assert daemon.wait_for_weight(200, "libcoreclr").weight("Store") == 0


@pytest.mark.parametrize("package", [VERSIONS[0], VERSIONS[-1]])
def test_run_names_the_compiler_of_c_sharp(sandbox: Sandbox, package: str) -> None:
    large = sandbox.directory / "large.cs"
    method = "public static int M%d(int[] xs) => xs.Where(x => x > %d).Select(x => new { x }).Sum(y => y.x);\n"
    large.write_text("using System.Linq; class Large {" + "".join(method % (n, n) for n in range(1000)) + "}")
    output = sandbox.directory / "out.folded"
    assert pilotlight("run", *RATE, "-o", output, "--", *compiler(package, sandbox.directory / "out.dll"), large).returncode == 0
    profile = Folded(output.read_text())
    assert profile.share(FLAWED) <= 0.01, profile.only(FLAWED)
    assert profile.share(r";Microsoft\.CodeAnalysis\.CSharp\.Binder\.") > 0.2
