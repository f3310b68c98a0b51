#!/usr/bin/env bash
# Puts one missing dependency under .deps/, without root, or says what to install.
# The Makefile calls this; see docs/building.md.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
deps=${DEPS:-$root/.deps}
mkdir -p "$deps"

need() {
    echo "cudatrace set-up: $1" >&2
    exit 1
}

debian_packages() {
    local advice="install these packages, or your system's equivalents: $*"
    command -v apt-get >/dev/null && command -v dpkg-deb >/dev/null || need "$advice"
    local apt=$deps/apt downloads
    local private=(-qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache"
        -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
    mkdir -p "$apt/lists/partial" "$apt/cache/archives/partial"
    downloads=$(mktemp -d "$apt/download.XXXXXX")
    (cd "$downloads" && apt-get "${private[@]}" download "$@" 2>/dev/null) ||
        (cd "$downloads" && apt-get "${private[@]}" update && apt-get "${private[@]}" download "$@") ||
        need "the download failed; $advice"
    for package in "$downloads"/*.deb; do
        dpkg-deb -x "$package" "$deps/system"
    done
    rm -r "$downloads"
}

pip_install() {
    if [ ! -x "$deps/venv/bin/pip" ]; then
        python3 -m venv "$deps/venv" || need "install python3 and python3-venv"
    fi
    "$deps/venv/bin/pip" install --quiet --disable-pip-version-check "$@" ||
        need "pip could not install: $*"
}

conda_packages() {
    local prefix=$deps/$1 tool
    shift
    tool=$(command -v micromamba || command -v mamba || command -v conda) ||
        need "install micromamba or conda, which fetches $* from conda-forge"
    "$tool" create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$@" ||
        need "$tool could not install: $*"
}

# NVIDIA's wheels lack the unversioned names and the lib64 folder that nvcc links against.
complete_toolkit() {
    ln -sfn lib "$1/lib64"
    for library in "$1"/lib/*.so.*; do
        ln -sf "$(basename "$library")" "${library%%.so.*}.so"
    done
}

case ${1:-} in
libraries)
    debian_packages uthash-dev libiberty-dev libjansson-dev
    ;;
cmocka)
    debian_packages libcmocka-dev libcmocka0
    ;;
python)
    pip_install -r "$root/scripts/requirements.txt"
    ;;
cuda)
    pip_install --upgrade --target "$deps/cuda13" nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 \
        nvidia-cuda-crt==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 \
        nvidia-cuda-culibos==13.0.85 nvidia-cuda-profiler-api==13.0.85 nvidia-nvtx==13.0.85 \
        nvidia-cuda-nvrtc==13.0.88 nvidia-cublas==13.1.0.3 nvidia-curand==10.4.0.35 \
        nvidia-cusolver==12.0.4.66 nvidia-cusparse==12.6.3.3 nvidia-nvjitlink==13.0.88
    complete_toolkit "$deps/cuda13/nvidia/cu13"
    ;;
cuda12)
    conda_packages cuda12 cuda-version=12.9 cuda-cudart-dev cuda-cudart-static cuda-crt-dev_linux-64
    ;;
nsys)
    conda_packages nsight nsight-compute=2025.3.1.4
    ;;
*)
    need "usage: $0 libraries | cmocka | python | cuda | cuda12 | nsys"
    ;;
esac
touch "$deps/$1.done"
