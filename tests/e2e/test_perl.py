"""Perl's frames, with threads and without."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.languages import (
    FLAWED,
    RATE,
    Split,
    assert_split,
    assert_top_ten_agree,
    chain,
    line_of,
    total_shares,
    unsupported_finding,
)
from harness.paths import workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word

SCRIPT = workload_source("perl_shapes.pl")
NAMES = Split("main::descend", "main::split_time", ["Store::Shop::sixty", "Store::Shop::thirty", "main::zehn_größe"], "main::spin")
OTHERS = [pytest.param(version, marks=pytest.mark.full) for version in ("5.32", "5.44", "unthreaded")]
HOST = """#include <EXTERN.h>
#include <perl.h>
static PerlInterpreter *my_perl;
int run_plugin(void) { return perl_run(my_perl); }
int main(int argc, char **argv, char **env) {
    PERL_SYS_INIT3(&argc, &argv, &env);
    perl_construct(my_perl = perl_alloc());
    return perl_parse(my_perl, NULL, argc, argv, NULL) || run_plugin();
}
"""


def unthreaded_perl() -> Word:
    """Debian and conda-forge build Perl with threads. perlbrew, plenv and a plain build from source do not."""
    built = [*Path.home().glob("perl5/perlbrew/perls/*/bin"), *Path.home().glob(".plenv/versions/*/bin"), *Path("/opt").glob("perl*/bin")]
    for path in (Path(directory, "perl") for directory in [*os.get_exec_path(), *map(str, built)]):
        check = "exit($] < 5.032 || grep /USE_ITHREADS/, Internals::V())"
        if os.access(path, os.X_OK) and subprocess.run([path, "-e", check]).returncode == 0:
            return path
    pytest.skip("no Perl without threads is installed")


def perl(version: str) -> Word:
    if version[0].isdigit():
        return conda_prefix(f"perl={version}") / "bin" / "perl"
    return "/usr/bin/perl" if version == "debian" else unthreaded_perl()


@pytest.mark.guest
@pytest.mark.parametrize("version", ["debian", *OTHERS])
def test_a_known_split_comes_out_with_packages_and_lines(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(perl(version), SCRIPT, "split")
    daemon = Daemon(sandbox, *RATE)
    assert assert_split(daemon, NAMES).weight("Perl_") == 0
    hot_line = line_of(SCRIPT.read_text(), "the hot line")
    assert daemon.folded(lines=1).share(rf"spin \({SCRIPT}:{hot_line}\)", of=r"::spin \(") > 0.95
    assert re.search(r"Perl 5\.\d\d", daemon.text("status"))


@pytest.mark.full
@pytest.mark.parametrize("mode", ["forked", "threaded"])
@pytest.mark.parametrize("version", ["debian", "5.32", "5.44"])
def test_a_worker_that_starts_after_the_daemon_is_named(sandbox: Sandbox, version: str, mode: str) -> None:
    daemon = Daemon(sandbox, *RATE)
    sandbox.spawn_ready(perl(version), SCRIPT, mode)
    assert_split(daemon, NAMES)


@pytest.mark.full
@pytest.mark.parametrize("version", ["debian", "5.32", "5.44"])
def test_every_way_of_calling_keeps_its_chain(sandbox: Sandbox, version: str) -> None:
    sandbox.spawn_ready(perl(version), SCRIPT, "mixed")
    daemon = Daemon(sandbox, *RATE)
    profile = daemon.settled(2000, chain("main::mixed"))
    assert profile.share(FLAWED) <= 0.01, profile.only(FLAWED)
    for expected in [
        chain("main::callback") + r";(XS_List__Util_first|Util\.so)[^;]*" + chain("main::__ANON__", "main::spin"),
        chain("(main)", "main::mixed", "main::sorting", "main::spin"),
        chain("main::evaluating", "(eval)", "main::spin"),
    ]:
        assert profile.share(expected) >= 0.2, (expected, profile)
    daemon.wait_for_weight(1000, chain("main::sleeper") + ";.*select", kind="offcpu")


WAITS = """
use threads; use Thread::Queue;
sub nap { select undef, undef, undef, 0.05 }
sub Plack::Util::run_app { nap() }
sub serving { Plack::Util::run_app() while 1 }
sub resting { nap() while 1 }
sub consuming { Thread::Queue->new->dequeue }
threads->create($_) for qw(serving consuming);
$| = 1; print "ready\\n"; resting();
"""


@pytest.mark.full
def test_a_wait_in_a_request_is_a_stall_and_one_for_work_is_idle(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(perl("debian"), "-e", WAITS)
    daemon = Daemon(sandbox, *RATE)
    for name in "main::resting", "Thread::Queue::dequeue":
        daemon.wait_for_weight(1_000_000, chain(name), kind="offcpu")
    assert daemon.wait_for_weight(1_000_000, kind="offcpu", state="sleeping", hide_idle=1).share("main::serving") > 0.99


@pytest.mark.full
def test_a_program_that_links_perl_statically_keeps_its_own_frames(sandbox: Sandbox) -> None:
    if not list(Path("/usr/lib").glob("*/libperl.a")):
        pytest.skip("libperl-dev is not installed")
    source = sandbox.directory / "shop.c"
    source.write_text(HOST)
    flags = sandbox.run(perl("debian"), "-MExtUtils::Embed", "-e", "ccopts").split()
    sandbox.run("cc", *flags, "-rdynamic", "-o", source.with_suffix(""), source, "-l:libperl.a", "-lm", "-lcrypt")
    sandbox.spawn_ready(source.with_suffix(""), SCRIPT, "split")
    profile = Daemon(sandbox, *RATE).settled(500, chain(NAMES.spin))
    assert profile.share(";main;run_plugin" + chain("(main)"), of=chain(NAMES.spin)) > 0.99, profile
    assert profile.weight("Perl_") == 0


@pytest.mark.full
def test_an_old_version_keeps_its_native_frames_and_gets_a_finding(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(perl("5.26"), SCRIPT, "split")
    daemon = Daemon(sandbox, *RATE)
    assert daemon.wait_for_weight(200, "Perl_runops").weight(r"_\[j\]") == 0
    assert "only 5.32 to 5.44" in unsupported_finding(daemon)


@pytest.mark.full
def test_perldoc_looks_as_it_does_to_nytprof(sandbox: Sandbox) -> None:
    output = sandbox.directory / "out.folded"
    command = [perl("debian"), "-d:NYTProf", workload_source("perl_pod.pl"), "300"]
    environment = {"NYTPROF": "stmts=0:slowops=0:calls=0:clock=2"}
    assert pilotlight("run", *RATE, "-o", output, "--", *command, cwd=sandbox.directory, env=environment).returncode == 0
    ours = Folded(output.read_text()).only(chain("main::format_manual"))
    assert ours.share(FLAWED) <= 0.01
    report = 'print $_->subname, " ", $_->incl_time, "\\n" for values %{Devel::NYTProf::Data->new({quiet => 1})->subname_subinfo_map}'
    times = Folded(sandbox.run(perl("debian"), "-MDevel::NYTProf::Data", "-e", report)).stacks
    # NYTProf times every call, and counts the cost of that in the callee. That distorts the self time of small subs.
    theirs = {name: seconds / times["main::format_manual"] for name, seconds in times.items()}
    assert_top_ten_agree(total_shares(ours, r";([\w:]+) \("), theirs)
