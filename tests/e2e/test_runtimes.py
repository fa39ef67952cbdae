"""What all runtimes share: how they are found, and the bound on their caches."""

import re
import subprocess

import pytest

from harness.crew import collector_status
from harness.daemon import Daemon
from harness.java import jdk, start_java
from harness.paths import workload_source
from harness.sandbox import Sandbox
from harness.waiting import wait_for


def test_a_library_that_only_looks_like_a_jvm_does_not_hide_the_real_one(sandbox: Sandbox) -> None:
    """GraalVM's compiler is such a library. A low address has it examined first."""
    stub = sandbox.directory / "libstub.so"
    command = ["gcc", "-shared", "-Wl,-Ttext-segment=0x10000000", "-o", str(stub), "-xc", "-"]
    subprocess.run(command, input="void JNI_CreateJavaVM(void) {}", text=True, check=True)
    start_java(sandbox, 17, "Split", prefix=["env", f"LD_PRELOAD={stub}"])
    Daemon(sandbox).wait_for_weight(20, r"Split\.sixty")


def test_the_caches_of_all_processes_have_one_bound(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997)
    for _ in range(3):
        process = sandbox.spawn_ready("/usr/bin/python3", workload_source("python_shapes.py"), "bulky")
        assert process.stdout and process.stdout.readline() == "done\n"
    daemon.wait_for_weight(1, "/bulky/59")
    assert len(set(re.findall(r"/bulky/\d+", "".join(daemon.folded().stacks)))) == 60
    wait_for(lambda: 0 < collector_status(daemon)["stacks"]["runtime_cache_bytes"] <= 24 << 20, "45 MB to be trimmed")


@pytest.mark.parametrize("language", ["python", "java"])
def test_long_names_that_differ_only_in_the_middle_stay_apart(sandbox: Sandbox, language: str) -> None:
    names = [f"{'f' * 3000}{middle}{'f' * 3000}" for middle in "AB"]
    if language == "python":
        source = "".join(f"def {name}():\n for _ in range(99999): pass\n" for name in names)
        sandbox.spawn("/usr/bin/python3", "-c", source + f"while True: {names[0]}(); {names[1]}()")
    else:
        methods = "".join(f"static void {name}() {{ for (int i = 0; i < 99999; i++); }}" for name in names)
        main = f"public static void main(String[] a) {{ for (;;) {{ {names[0]}(); {names[1]}(); }} }}"
        (sandbox.directory / "Wordy.java").write_text(f"class Wordy {{ {methods} {main} }}")
        subprocess.run([jdk(17) / "bin" / "javac", "Wordy.java"], cwd=sandbox.directory, check=True)
        sandbox.spawn(jdk(17) / "bin" / "java", "-Xint", "-XX:-UsePerfData", "Wordy")
    profile = Daemon(sandbox, "--hz", 997).wait_for_weight(200, "fffff")
    assert len(set(re.findall(r"fffff[\w.]*", " ".join(profile.stacks)))) == 2
