"""What `pip install` gives works away from the checkout."""

import importlib.metadata
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from devtools.paths import CHECKOUT
from devtools.wheels import HOSTS, build_wheel
from mixedtrace.recorder.choice import recorder_for
from mixedtrace.recorder.elf import elf_facts
from mixedtrace.recorder.targets import TARGETS, abi_of
from tests import harness, system

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

TOOLS = Path(sys.executable).parent
NO_COMPILER = {"PATH": "/nonexistent"}


def empty_environment(folder):
    harness.run([sys.executable, "-m", "venv", "--without-pip", folder])
    return folder / "bin/python"


def shop():
    return harness.program(CHECKOUT / "samples/shop/Shop.cs", CHECKOUT / "samples/shop/thumbnail.c").command()


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """Building one runs auditwheel on it."""
    return {host: build_wheel(host, tmp_path_factory.mktemp("dist")) for host in HOSTS}


@pytest.fixture(scope="module")
def installed(wheels, tmp_path_factory):
    """An environment with the plain install. pip compiles the modules, so it takes more room than uv."""
    folder = tmp_path_factory.mktemp("installed")
    pip = [TOOLS / "pip", "--python", empty_environment(folder)]
    harness.run([*pip, "install", "--only-binary", ":all:", wheels["x86_64"]], timeout=900)
    return folder


def test_a_plain_install_is_under_110_mb(installed):
    assert sum(path.lstat().st_size for path in (installed / "lib").rglob("*")) < 110e6


def test_no_dependency_is_under_the_gpl(installed):
    packages = importlib.metadata.distributions(path=list(map(str, installed.glob("lib/*/site-packages"))))
    licences = {}
    for metadata in (package.metadata for package in packages):
        classifiers = [text for text in metadata.get_all("Classifier", []) if text.startswith("License")]
        # The free-text field can go on to quote the licences of a compiler's runtime libraries.
        first_line = metadata.get("License", "").partition("\n")[0]
        licences[metadata["Name"]] = " ".join([metadata.get("License-Expression", first_line), *classifiers])
    del licences["mixedtrace"]
    assert "BSD" in licences["numpy"]
    assert not [name for name, text in licences.items() if not text or re.search("GPL|General Public", text)]


def test_the_wheel_traces_a_program_and_names_what_parquet_needs(installed, run, tmp_path):
    mixedtrace, place = installed / "bin/mixedtrace", {"cwd": tmp_path, "env": NO_COMPILER}
    report = run([mixedtrace, "run", "--native", "-o", "shop.mxt", "--", *shop()], **place).stderr
    assert "SendReceipt Shop.cs:23" in report
    assert "ShowBasket Shop.cs:49" in report
    export = [mixedtrace, "export", "shop.mxt", "--format", "parquet", "-o", "shop.parquet"]
    assert "`pip install pyarrow`" in run(export, status=1, **place).stderr
    assert not (tmp_path / "shop.parquet").exists()


def test_the_wheel_bundles_every_target_without_building(installed, run, tmp_path):
    for name, target in TARGETS.items():
        run([installed / "bin/mixedtrace", "bundle", "--target", name, "-o", tmp_path], env=NO_COMPILER)
        assert (tmp_path / "libmixedtrace.so").read_bytes() == recorder_for(target).read_bytes()


def test_the_wheel_runs_as_a_tool(wheels, run, tmp_path):
    uvx = [TOOLS / "uv", "tool", "run", "--python", sys.executable, "--from", wheels["x86_64"]]
    # The tests' own cache folder would make uv fetch everything again.
    result = run([*uvx, "mixedtrace", "run", "--", *shop()], cwd=tmp_path, env={"XDG_CACHE_HOME": None})
    assert "SendReceipt" in result.stderr


def test_the_arm_wheel_has_its_own_recorder_first_and_needs_no_compiler(wheels, run, tmp_path):
    with zipfile.ZipFile(wheels["aarch64"]) as wheel:
        names = [name for name in wheel.namelist() if name.endswith(".so")]
        found = {
            Path(name).parent.name: abi_of(elf_facts(Path(wheel.extract(name, tmp_path)))) for name in names
        }
    assert found == {"lib" if name == "aarch64" else name: target.abi for name, target in TARGETS.items()}
    platform = ["--python-platform", "aarch64-manylinux_2_28", "--only-binary", ":all:"]
    install = [TOOLS / "uv", "pip", "install", "--dry-run", "--python", empty_environment(tmp_path / "venv")]
    assert "numpy" in run([*install, *platform, wheels["aarch64"]]).stderr


def test_an_install_from_a_git_url_traces_a_program(run, tmp_path):
    def without_build_output(folder, names):
        hidden = [name for name in names if name.startswith(".") and name != ".gitignore"]
        return [*hidden, "build", "__pycache__"]  # Other tests change these meanwhile.

    # A fresh repository holds uncommitted work too, and leaves out what git ignores.
    source = shutil.copytree(CHECKOUT, tmp_path / "source", ignore=without_build_output)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run([system.tool("git"), *author, *step], cwd=source)
    install = [TOOLS / "uv", "pip", "install", "--python", empty_environment(tmp_path / "venv")]
    run([*install, f"git+file://{source}"], cwd=tmp_path, timeout=1500)
    shutil.rmtree(source)

    mixedtrace = tmp_path / "venv/bin/mixedtrace"
    report = run([mixedtrace, "run", "--", *shop()], cwd=tmp_path).stderr
    assert "SendReceipt" in report
    assert "ShowBasket" in report
    bundle = [mixedtrace, "bundle", "--target", "armel", "-o", "bundle"]
    assert "`cross` extra" in run(bundle, cwd=tmp_path, status=1).stderr

    # With that extra it builds from these, as test_recorder_choice.py does from smaller sources.
    (native,) = tmp_path.glob("venv/lib/*/site-packages/mixedtrace/native")
    assert sources_in(native) == sources_in(CHECKOUT)


def sources_in(folder):
    patterns = ("CMakeLists.txt", "cmake/*", "profiler_native/**/*", "shadowstack/**/*")
    names = (path.relative_to(folder) for pattern in patterns for path in folder.glob(pattern))
    return {name for name in names if "tests" not in name.parts}
