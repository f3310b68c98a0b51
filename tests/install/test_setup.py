"""scripts/setup.sh asks the user's mirrors, and takes only the pinned files from them."""

import zipfile

import bare_machine
import harness
import pytest
from harness import ROOT
from wheels import ONLINE

WRONG_PACKAGE = """
mkdir -p "$DEPS/libbacktrace/lib" "$DEPS/libbacktrace/include"
touch "$DEPS/libbacktrace/lib/libbacktrace.a" "$DEPS/libbacktrace/include/backtrace.h"
"""


def refusal(name, folder, **variables):
    deps = folder / "deps"
    run = harness.run([ROOT / "scripts/setup.sh", name], {"DEPS": deps, **variables})
    assert run.status == 1
    assert not (deps / f"{name}.done").exists()
    assert not (deps / "system").exists()
    return run.stderr


def path_with(folder, scripts):
    path = bare_machine.make_path(folder)
    for name, script in scripts.items():
        (path / name).write_text(f"#!/bin/sh\n{script}\n")
        (path / name).chmod(0o755)
    return path


def test_another_conda_package_is_refused(tmp_path):
    said = refusal("libbacktrace", tmp_path, PATH=path_with(tmp_path, {"conda": WRONG_PACKAGE}))
    assert "is not the package that scripts/pinned/libbacktrace.sha256 describes" in said


def test_conda_is_asked_when_apt_fails(tmp_path):
    failing = dict.fromkeys(["apt-get", "dpkg-deb", "conda"], "exit 100")
    said = refusal("jansson", tmp_path, PATH=path_with(tmp_path, failing))
    assert "apt-get update failed" in said
    assert "conda could not install: --no-deps jansson=" in said


@pytest.mark.long
def test_another_wheel_from_a_mirror_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "setuptools-80.9.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("setuptools-80.9.0.dist-info/METADATA", "Name: setuptools\nVersion: 80.9.0")
        wheel.writestr("setuptools-80.9.0.dist-info/WHEEL", "Wheel-Version: 1.0")
    mirror = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path}
    said = refusal("uthash", tmp_path, PATH=bare_machine.make_path(tmp_path), **mirror)
    assert "DO NOT MATCH THE HASHES" in said


@pytest.mark.long
def test_micromamba_is_sought_at_the_users_mirror(tmp_path):
    channel = tmp_path / "mirror/conda-forge"
    (channel / "linux-64").mkdir(parents=True)
    (channel / "linux-64/repodata.json").write_text('{"packages": {}}')
    settings = {
        "CONDA_CHANNEL_ALIAS": f"{channel.parent.as_uri()}/",
        "PATH": bare_machine.make_path(tmp_path),
    }
    said = refusal("libbacktrace", tmp_path, **{**ONLINE, **settings})
    assert f"{channel.as_uri()}/ does not have micromamba" in said
