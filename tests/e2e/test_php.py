"""PHP's frames: the CLI, opcache's JIT, and php-fpm behind nginx."""

import re
import subprocess
import time
from typing import Sequence

import pytest

from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.languages import (
    FLAWED,
    RATE,
    Split,
    ask_in_turn,
    assert_split,
    assert_top_ten_agree,
    chain,
    installed,
    line_of,
    total_shares,
    unsupported_finding,
)
from harness.paths import workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word

SCRIPT = workload_source("php_shapes.php")
NAMES = Split("Store\\descend", "Store\\split", ["Store\\Shop::sixty", "Store\\Shop::thirty", "Store\\zehn_größe"], "Store\\spin")
CONDA = [pytest.param(version, marks=pytest.mark.full) for version in ("7.4", "8.0", "8.1", "8.5")]

NGINX = """daemon off; user root; pid nginx.pid; error_log stderr; events {}
http { access_log off; server { listen unix:DIRECTORY/http.sock; location / {
    include /etc/nginx/fastcgi_params; fastcgi_param SCRIPT_NAME /index.php; fastcgi_param SCRIPT_FILENAME SOURCE;
    fastcgi_pass unix:DIRECTORY/fpm.sock; } } }"""
FPM = "[global]\nerror_log=/dev/stderr\n[www]\nlisten=DIRECTORY/fpm.sock\npm=static\npm.max_children=2\n"


def php(version: str) -> Word:
    return "/usr/bin/php" if version == "debian" else conda_prefix(f"php={version}") / "bin" / "php"


def serve(sandbox: Sandbox, targets: Sequence[str], *flags: str) -> None:
    """Starts php-fpm in the sandbox and nginx outside it, and asks for the targets in turn until the test ends."""
    for name, text in ("nginx.conf", NGINX), ("fpm.conf", FPM):
        (sandbox.directory / name).write_text(text.replace("DIRECTORY", str(sandbox.directory)).replace("SOURCE", str(SCRIPT)))
    sandbox.spawn(installed("php-fpm8.2"), "-FR", "-y", sandbox.directory / "fpm.conf", *flags)
    nginx = sandbox.spawn_outside("nginx", "-e", "stderr", "-p", sandbox.directory, "-c", "nginx.conf")
    sandbox.callback(nginx.wait)
    sandbox.callback(nginx.terminate)
    ask_in_turn(sandbox, targets)


@pytest.mark.guest
@pytest.mark.parametrize("version", ["debian", *CONDA])
def test_a_known_split_comes_out_with_classes_and_lines(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(php(version), "-n", SCRIPT, "split")
    daemon = Daemon(sandbox, *RATE)
    assert assert_split(daemon, NAMES).weight("execute_ex") == 0
    hot_line = line_of(SCRIPT.read_text(), "the hot line")
    assert daemon.folded(lines=1).share(rf"spin \({SCRIPT}:{hot_line}\)", of=r"spin \(") > 0.95
    assert daemon.folded(include="interpreter").share(r";execute_ex(;[^;]*_\[i\])*" + chain("{main}"), of=r"spin \(") > 0.98
    assert re.search(r"PHP \d\.\d", daemon.text("status"))


@pytest.mark.full
@pytest.mark.parametrize("version", ["debian", *CONDA])
def test_every_way_of_calling_keeps_its_chain(sandbox: Sandbox, version: str) -> None:
    daemon = Daemon(sandbox, *RATE)
    sandbox.spawn_ready(php(version), "-n", SCRIPT, "mixed")
    profile = daemon.settled(3000, chain("Store\\mixed"))
    assert profile.share(FLAWED) <= 0.01, profile.only(FLAWED)
    for expected in [
        chain("Store\\callback", "array_map") + r";[^;]*\{closure[^;]*" + chain("Store\\spin"),
        chain("Store\\generator", "Store\\numbers", "Store\\spin"),
        chain("Store\\extension", "hash"),
        # From 8.4 this function runs without a frame.
        chain("Store\\regex", *([] if version == "8.5" else ["preg_match"])),
        *([chain("Store\\fibrous", "Store\\spin")] if version not in ("7.4", "8.0") else []),
    ]:
        assert profile.weight(expected) >= 20, expected
    daemon.wait_for_weight(1000, chain("Store\\sleeper", "usleep") + ";.*nanosleep", kind="offcpu")


@pytest.mark.full
@pytest.mark.parametrize("mode", ["tracing", "function"])
@pytest.mark.parametrize("version", ["debian", "8.0", "8.5"])
def test_the_jit_changes_no_stack(sandbox: Sandbox, version: str, mode: str) -> None:
    extension = [] if version == "8.5" else ["-dzend_extension=opcache"]
    flags = ["-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=32M", f"-dopcache.jit={mode}", "-dopcache.file_update_protection=0"]
    sandbox.spawn_ready(php(version), "-n", *extension, *flags, SCRIPT, "jit")
    assert_split(Daemon(sandbox, *RATE), NAMES)


@pytest.mark.full
@pytest.mark.parametrize("opcache", [0, 1])
def test_the_workers_of_php_fpm_are_named_and_labelled_by_path(sandbox: Sandbox, opcache: int) -> None:
    serve(sandbox, ["/cart?mode=split&rounds=90", "/search/a?mode=split&rounds=30"], f"-dopcache.enable={opcache}")
    daemon = Daemon(sandbox, *RATE)
    assert_split(daemon, NAMES)
    routes = daemon.wait_for_weight(3000, group="label:route", from_=f"{time.time():.3f}")
    assert routes.share(";/cart;", of=r"spin \(") == pytest.approx(0.75, abs=0.03)
    assert routes.share(";/cart;|;/search/a;", of=r"spin \(") > 0.99
    assert "mode=" not in daemon.text("labels")


@pytest.mark.full
def test_a_sleep_in_a_request_is_a_stall_and_a_free_worker_is_idle(sandbox: Sandbox) -> None:
    (sandbox.directory / "slow.php").write_text("<?php Store\\sleeper();")
    serve(sandbox, [f"/slow?mode={sandbox.directory}/slow.php"])
    daemon = Daemon(sandbox, *RATE)
    daemon.wait_for_weight(100_000, ";/slow;.*usleep", kind="offcpu", group="label:route")
    since = f"{time.time():.3f}"
    assert daemon.wait_for_weight(1_000_000, "usleep", kind="offcpu", from_=since).share("accept") > 0.3
    assert daemon.folded(kind="offcpu", state="sleeping", hide_idle=1, from_=since).share("usleep") > 0.95


@pytest.mark.full
def test_a_request_does_not_lend_its_names_to_the_next(sandbox: Sandbox) -> None:
    for name in "aaa", "bbb":
        (sandbox.directory / f"{name}.php").write_text(f"<?php class {name} {{ function run() {{ Store\\spin(99999); }} }} (new {name})->run();")
    serve(sandbox, [f"/?mode={sandbox.directory}/{name}.php" for name in ("aaa", "bbb")], "-dopcache.enable=0")
    profile = Daemon(sandbox, *RATE).settled(3000, "::run").only(r"spin \(")
    shares = [profile.share(rf"/{name}\.php\)_\[j\];{name}::run \([^;]*/{name}\.php") for name in ("aaa", "bbb")]
    assert sum(shares) >= 0.99 and shares[0] == pytest.approx(0.5, abs=0.05)
    assert profile.weight("aaa.*bbb|bbb.*aaa") == 0


@pytest.mark.full
def test_run_names_it(sandbox: Sandbox) -> None:
    output = sandbox.directory / "out.folded"
    assert pilotlight("run", "-o", output, "--", php("debian"), "-n", SCRIPT, "brief").returncode == 0
    assert Folded(output.read_text()).share(chain(NAMES.spin)) > 0.8


@pytest.mark.full
def test_an_old_version_keeps_its_native_frames_and_gets_a_finding(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(php("7.3"), "-n", SCRIPT, "split")
    daemon = Daemon(sandbox, *RATE)
    assert daemon.wait_for_weight(200, "execute_ex").weight(r"_\[j\]") == 0
    assert "only PHP 7.4 to 8.5" in unsupported_finding(daemon)


@pytest.mark.full
def test_disable_leaves_it_native(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(php("debian"), "-n", SCRIPT, "split")
    assert Daemon(sandbox, *RATE, "--disable", "php").wait_for_weight(200, "execute_ex").weight(r"_\[j\]") == 0


@pytest.mark.full
def test_composer_looks_as_it_does_to_excimer(sandbox: Sandbox) -> None:
    installed("composer")
    if subprocess.run(["php", "--ri", "excimer"], capture_output=True).returncode:
        pytest.skip("php-excimer is not installed")
    daemon = Daemon(sandbox, *RATE)
    process = sandbox.spawn_ready(php("debian"), workload_source("php_composer.php"), stdin=subprocess.PIPE)
    daemon.wait_for_weight(100, "Composer")
    began = time.time()
    theirs = Folded(process.communicate("go\n")[0])
    ours = daemon.folded(from_=f"{began:.3f}").only(chain("solve"))
    assert ours.share(FLAWED) <= 0.01
    # Excimer sees no built-in function. It samples at the next call or jump, which moves self time to small callees.
    method = r";([\w\\]+::\w+)"
    assert_top_ten_agree(total_shares(ours, method + r" \("), total_shares(theirs, method))
