"""The system's programs and libraries that some tests check mixedtrace against.

`make test` must pass with nothing but Python, a compiler and make, so it skips a test whose peer is missing.
In CI, where `.ci/run` has installed them all, a missing one is a failure.
"""

import os
import pwd
import shutil
import subprocess
from ctypes.util import find_library
from pathlib import Path

import pytest


def _require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}, which .ci/run installs")
    return found


def tool(*names):
    """The path of a program, which may go by several names."""
    return _require(next(filter(None, map(shutil.which, names)), None), names[0])


def library(name):
    """The file name of a shared library: `library("jemalloc")` is libjemalloc.so.2."""
    return _require(find_library(name), f"lib{name}")


def path(name):
    return _require(Path(name).exists() and name, name)


def another_user(*readable):
    """The options of `subprocess.Popen` that start a process as `nobody`, who must be able to read these."""
    if os.geteuid() != 0:
        pytest.skip("only root can start a process as another user")
    nobody = pwd.getpwnam("nobody")
    options = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    for path in readable:
        if subprocess.run(["test", "-r", path], **options).returncode != 0:
            pytest.skip(f"other users cannot read {path}")
    return options


def user_namespaces():
    allowed = (
        subprocess.run([tool("unshare"), "--map-root-user", "true"], capture_output=True).returncode == 0
    )
    _require(allowed, "user namespaces and unshare")
