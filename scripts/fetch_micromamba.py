"""fetch_micromamba.py FOLDER: gets a conda client with py-rattler, which pip can install."""

import asyncio
import os
import sys
from pathlib import Path

import rattler  # type: ignore[import-not-found]  # only a machine without conda fetches it

PACKAGE = "micromamba[sha256=8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd]"


async def fetch(folder: Path) -> None:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")  # micromamba will follow it too
    source = rattler.Channel(f"{mirror.rstrip('/')}/conda-forge" if mirror else "conda-forge")
    cache = folder.with_suffix(".cache")
    found = await rattler.Gateway(cache).query([source], ["linux-64"], [PACKAGE], recursive=False)
    if not any(found):
        raise LookupError(f"{source.base_url} does not have {PACKAGE}")
    await rattler.install(found[0][:1], folder, cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(fetch(Path(sys.argv[1])))
    except Exception as error:  # rattler's errors have no other common base
        sys.exit(f"cudatrace set-up: cannot fetch micromamba: {error}")
    # A thread of rattler's may still be in Python, and would abort an ordinary exit.
    os._exit(0)
