import harness
import installed
import pytest
from installed import LEAKING, MAKE, files_under, succeed

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def clone():
    def build(folder):
        succeed("git", "clone", installed.repository(), folder)
        succeed(*MAKE, "--jobs=2", cwd=folder)

    return installed.made_once("clone", build)


def test_install_trace_and_uninstall(clone, tmp_path):
    prefix = tmp_path / "prefix"
    said = succeed(*MAKE, "install", f"PREFIX={prefix}", cwd=clone).stdout
    assert "needs the library's whole path" in said
    installed.check_files(prefix)
    installed.check_command(prefix)
    installed.check_pkg_config(prefix / "lib", tmp_path)
    assert succeed("git", "status", "--porcelain", cwd=clone).stdout == ""

    (prefix / "include/cudatrace/mine.h").touch()
    succeed(*MAKE, "uninstall", f"PREFIX={prefix}", cwd=clone)
    assert files_under(prefix) == {"include/cudatrace/mine.h"}
    assert not (prefix / "share/doc/cudatrace").exists()


def test_a_staged_installation_writes_only_under_destdir(clone, tmp_path):
    stage, prefix = tmp_path / "a packager's stage", tmp_path / "usr"
    settings = [f"DESTDIR={stage}", f"PREFIX={prefix}", f"LIBDIR={prefix}/lib64", "LDCONFIG=false"]
    assert succeed(*MAKE, "install", *settings, cwd=clone).stderr == ""
    assert not prefix.exists()

    staged = stage / prefix.relative_to("/")
    staged.rename(prefix)
    assert files_under(stage) == set()
    installed.check_command(prefix)
    installed.check_pkg_config(prefix / "lib64", tmp_path)

    prefix.rename(staged)
    succeed(*MAKE, "uninstall", *settings, cwd=clone)
    assert files_under(stage) == set()


def test_a_tilde_means_home(clone, tmp_path):
    succeed(*MAKE, "install", "PREFIX=~/.local", cwd=clone, env={"HOME": tmp_path})
    installed.check_files(tmp_path / ".local")


def test_a_relative_prefix_is_refused(clone):
    run = harness.run([*MAKE, "install", "PREFIX=here"], cwd=clone)
    assert run.status != 0
    assert "PREFIX must be an absolute path, not 'here'" in run.stderr
    assert not (clone / "here").exists()


# The mounts are private to the namespace: nothing reaches this machine's /etc.
SYSTEM_WIDE = """
set -e
scratch=$1 program=$2
shift 2
mount -t tmpfs none "$scratch"
mkdir "$scratch/etc" "$scratch/work"
echo "$scratch/usr/lib" | cat /etc/ld.so.conf - >"$scratch/etc/ld.so.conf"
mount -t overlay none -o "lowerdir=/etc,upperdir=$scratch/etc,workdir=$scratch/work" /etc
"$@" install PREFIX="$scratch/usr" LDCONFIG='ldconfig -X -i'
LD_PRELOAD=libcudatrace.so "$program"
"$@" uninstall PREFIX="$scratch/usr" LDCONFIG='ldconfig -X -i'
! /sbin/ldconfig -p | grep "$scratch"
"""


def test_the_bare_name_works_when_installed_system_wide(clone, tmp_path):
    program, scratch = harness.build(LEAKING), tmp_path / "system"
    scratch.mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", SYSTEM_WIDE, "sh"]
    options = {"CUDATRACE_OPTIONS": f"json={tmp_path}/report.json"}
    run = harness.run([*private, scratch, program.path, *MAKE], options, cwd=clone)
    assert run.status == 0, run.stderr
    assert "Try: LD_PRELOAD=libcudatrace.so ./app" in run.stdout
    installed.check_report(harness.read_report(tmp_path / "report.json"), program)
