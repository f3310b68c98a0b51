"""The wheel of this build, installed without a network."""

import sys
import sysconfig
import zipfile

import harness
import installed
import pytest
import wheels
from harness import BUILD, ROOT
from installed import VERSION, files_under, made_once, succeed


@pytest.fixture(scope="module")
def wheel():
    (path,) = made_once("wheel", lambda out: wheels.build("wheel", out, BUILD=BUILD)).iterdir()
    return path


@pytest.fixture(scope="module")
def prefix(wheel):
    def install(folder):
        wheels.install(folder, "--no-index", wheel)
        (site,) = folder.glob("lib/python3*/site-packages")
        (site / "borrowed_pytest.pth").write_text(sysconfig.get_path("purelib"))

    return made_once("an environment", install)


def test_it_is_tagged_for_any_python_and_the_glibc_it_needs(wheel):
    tag = wheels.audited_tag(wheel)
    assert tag.startswith("manylinux_2_")
    assert wheel.name == f"cudatrace-{VERSION}-py3-none-{tag}.whl"


def test_the_notices_travel_with_it(wheel):
    with zipfile.ZipFile(wheel) as archive:
        notices = archive.read(f"cudatrace-{VERSION}.dist-info/licenses/docs/notices.txt")
    assert notices == (ROOT / "docs/notices.txt").read_bytes()


def test_the_command_is_the_binary_itself(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read(f"cudatrace-{VERSION}.data/scripts/cudatrace").startswith(b"\x7fELF")


def test_the_command_and_the_module_trace(prefix):
    wheels.check_commands(prefix)


def test_the_plugin_fails_a_leak(prefix):
    wheels.check_plugin(prefix)


def test_the_headers_are_under_the_prefix(prefix):
    assert files_under(prefix / "include") == files_under(ROOT / "include")


@pytest.mark.parametrize(
    "program", [["env"], ["grep", "^Sig[IB]", "/proc/self/status"]], ids=["variables", "signals"]
)
def test_the_module_hands_on_nothing_of_python(prefix, program):
    def inherited(*command):
        lines = succeed(*command, "run", "--", *program, cwd=prefix, env={"LANG": "C"}).stdout
        return [line for line in lines.splitlines() if "cudatrace" not in line.lower()]

    expected = inherited(prefix / "bin/cudatrace")
    assert expected
    assert inherited(prefix / "bin/python", "-m", "cudatrace") == expected


def test_it_works_from_a_target_folder(prefix, wheel, tmp_path):
    pip = [prefix / "bin/python", "-m", "pip"]
    succeed(*pip, "install", "--no-index", "--target", tmp_path, wheel)
    (tmp_path / "bin/python").symlink_to(sys.executable)
    wheels.check_commands(tmp_path, env={"PYTHONPATH": tmp_path})


def test_uv_installs_it_as_a_tool(wheel, tmp_path):
    command = [wheels.TOOLS / "uv", "tool", "install", "--offline", f"--python={sys.executable}"]
    succeed(*command, wheel, cwd=tmp_path, env={"HOME": tmp_path})
    installed.check_command(tmp_path / ".local")


def test_the_module_says_so_in_a_checkout_without_the_command():
    run = harness.run([sys.executable, "-m", "cudatrace"], {"PYTHONPATH": ROOT / "python"})
    assert run.status == 125
    assert "bin/cudatrace: No such file or directory" in run.stderr
