"""Which installed Python code is the user's, by how the job was started."""

import re

import harness
import pytest
from harness import STANDIN_SOURCE, one, script

ENGINE = """import ctypes, multiprocessing, standin
def main():
    standin.load().cudaMalloc(ctypes.byref(ctypes.c_void_p()), 123)
def spawn():
    worker = multiprocessing.get_context("spawn").Process(target=main)
    worker.start()
    worker.join()
if __name__ == "__main__":
    main()
"""
CONSOLE_SCRIPT = """#!python
import sys
from {} import main
if __name__ == '__main__':
    sys.argv[0] = sys.argv[0].removesuffix('.exe')
    sys.exit(main())
"""
FILES = {
    "site-packages/acme/__init__.py": "",
    "site-packages/acme/engine.py": ENGINE,
    "site-packages/cupy/__init__.py": ENGINE,
    "site-packages/cupy/__main__.py": ENGINE,
    "site-packages/pytest.py": ENGINE,
    "site-packages/uvicorn.py": "from acme.engine import main\n",
    "bin/acme": CONSOLE_SCRIPT.format("acme.engine"),
    "bin/uvicorn": CONSOLE_SCRIPT.format("uvicorn"),
}


def traced(words, options=""):
    folder = harness.new_folder()
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    env = {"PYTHONPATH": f"{folder}/site-packages:{STANDIN_SOURCE}"}
    python = harness.python_of(harness.USUAL_PYTHON)
    return harness.trace([python, *words], options, env, folder, compare=False).report


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["-m", "acme.engine"], ""),
        (["-X", "utf8", "-umacme.engine"], ""),
        (["bin/acme"], ""),
        (["bin/uvicorn", "acme.engine:app"], ""),
        (["-c", "import acme.engine; acme.engine.spawn()"], ""),
        (["-c", "import acme.engine; acme.engine.main()"], "packages=other,acme"),
    ],
)
def test_the_package_of_the_job_is_the_users(words, options):
    leak = one(traced(words, options)["leaks"], bytes=123, owner="program", line=3)
    assert [frame["file"][-9:] for frame in leak["stack"] if frame["user"]] in (
        ["engine.py"],
        ["engine.py"] * 2,
    )


@pytest.mark.parametrize(
    "words",
    [
        ["-c", "import acme.engine; acme.engine.main()"],
        ["-c", "import cupy; cupy.spawn()"],
        ["-m", "cupy"],
        ["-m", "pytest", "-m", "acme"],
        ["bin/uvicorn"],
    ],
)
def test_launchers_and_frameworks_are_not(words):
    assert one(traced(words)["leaks"], bytes=123, owner="framework")["site"] is None


@pytest.mark.parametrize(
    "words",
    [["-u", "-m", "acme.engine"], ["bin/acme"], ["--check-hash-based-pycs", "never", "bin/acme"]],
)
def test_the_report_names_what_python_was_started_with(words):
    assert traced(words)["process"]["script"] == words[-1]


def test_a_cell_that_is_run_again_stays_one_line():
    made = script("""
        import ctypes, standin
        cuda = standin.load()
        text = "cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 8)"
        for count in range(9, 12):
            exec(compile(text, f"<ipython-input-{count}-0123456789ab>", "exec"))
    """)
    run = made.trace()
    assert re.match(r"cudatrace: \S*script.py \(pid", run.text)
    leak = one(run.report["leaks"], count=3, line=1)
    assert leak["site"]["file"] == "<ipython-input-0123456789ab>"
