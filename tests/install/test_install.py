import installed
from harness import BUILD, ROOT, TOOLKIT
from installed import MAKE, files_under, succeed


def test_this_build_installs_traces_and_uninstalls(tmp_path):
    prefix = tmp_path / "prefix"
    settings = [f"BUILD={BUILD}", f"TOOLKIT={TOOLKIT}", f"PREFIX={prefix}"]
    succeed(*MAKE, "install", *settings, cwd=ROOT)
    installed.check_files(prefix)
    installed.check_command(prefix)
    installed.check_pkg_config(prefix / "lib", tmp_path)
    succeed(*MAKE, "uninstall", *settings, cwd=ROOT)
    assert files_under(prefix) == set()
