"""What PHP, Ruby, Perl and Erlang do alike. test_dotnet.py asks the same of .NET."""

import os
import shutil
from pathlib import Path

import pytest

from harness.languages import assert_disabled, assert_releases_match
from harness.paths import workload_source
from harness.sandbox import Sandbox

pytestmark = pytest.mark.full
SOURCES = {"php": "php_shapes.php", "ruby": "ruby_shapes.rb", "perl": "perl_shapes.pl", "erlang": "erlang_shapes.erl"}


def start(sandbox: Sandbox, language: str, folder: Path) -> int:
    folder.mkdir(parents=True)
    source = shutil.copy(workload_source(SOURCES[language]), folder)
    if language != "erlang":
        return sandbox.spawn_ready(f"/usr/bin/{language}", source, "split").pid
    environment = {**os.environ, "HOME": str(folder)}
    sandbox.run("erlc", "-o", folder, source, env=environment)
    return sandbox.spawn_ready("erl", "-pa", folder, "-noinput", "-s", "erlang_shapes", "split", env=environment).pid


@pytest.mark.parametrize("language", SOURCES)
def test_disable_leaves_native_frames(sandbox: Sandbox, language: str) -> None:
    start(sandbox, language, sandbox.directory / "app")
    assert_disabled(sandbox, language)


@pytest.mark.parametrize("language", SOURCES)
def test_a_function_is_the_same_in_two_releases(sandbox: Sandbox, language: str) -> None:
    assert_releases_match(sandbox, lambda folder: start(sandbox, language, folder))
