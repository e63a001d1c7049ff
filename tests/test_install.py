"""What `pip install` gives works away from the checkout."""

import shutil
import sys
from pathlib import Path

import pytest

from devtools.paths import BUILD, CHECKOUT
from tests import system

TOOLS = Path(sys.executable).parent


@pytest.mark.timeout(1200)
def test_a_wheel_built_from_a_git_url_traces_a_program(run, program, tmp_path):
    def without_build_output(folder, names):
        hidden = [name for name in names if name.startswith(".") and name != ".gitignore"]
        return [*hidden, "build", "__pycache__"]  # Other tests change these meanwhile.

    # A fresh repository holds uncommitted work too, and leaves out what git ignores.
    source = shutil.copytree(CHECKOUT, tmp_path / "source", ignore=without_build_output)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run([system.tool("git"), *author, *step], cwd=source)
    run(
        [TOOLS / "pip", "wheel", "--no-deps", "--no-cache-dir", f"git+file://{source}"],
        cwd=tmp_path,
        timeout=900,
    )
    shutil.rmtree(source)

    (wheel,) = tmp_path.glob("mixedtrace-*-py3-none-linux_*.whl")
    run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"])
    run([TOOLS / "uv", "pip", "install", "--python", tmp_path / "venv/bin/python", wheel], cwd=tmp_path)
    shop = program(CHECKOUT / "samples/shop/Shop.cs", CHECKOUT / "samples/shop/thumbnail.c")
    report = run([tmp_path / "venv/bin/mixedtrace", "run", "--", *shop.command()], cwd=tmp_path).stderr
    assert "SendReceipt" in report
    assert "ShowBasket" in report

    bundle = [tmp_path / "venv/bin/mixedtrace", "bundle", "--target", "x86_64", "-o", "bundle"]
    caches = {"XDG_CACHE_HOME": tmp_path / "cache", "ZIG_GLOBAL_CACHE_DIR": BUILD / "cache/zig"}
    assert "`cross` extra" in run(bundle, cwd=tmp_path, env=caches, status=1).stderr
    run([TOOLS / "uv", "pip", "install", "--python", tmp_path / "venv/bin/python", f"{wheel}[cross]"])
    run(bundle, cwd=tmp_path, env=caches, timeout=900)
    run(["bundle/mixedtrace-run", "-o", "bundled.mxt", *shop.command()], cwd=tmp_path)
    assert "SendReceipt" in run([*bundle[:1], "report", "bundled.mxt"], cwd=tmp_path).stdout
