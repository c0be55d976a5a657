#!/bin/sh
# Installs the system packages that a build lacks, and says which.
# With `test`, it also makes sure that Linux has a Vulkan adapter for the shader tests, and with
# `swiftshader` that it has a second.
set -eu

have() { command -v "$1" >/dev/null 2>&1; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install WHAT APT DNF PACMAN BREW, where each manager's packages are one argument.
# shellcheck disable=SC2086
install() {
    if have apt-get; then
        echo "Installing $1: apt-get install $2" >&2
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $2
    elif have dnf; then
        echo "Installing $1: dnf install $3" >&2
        as_root dnf install -y $3
    elif have pacman; then
        echo "Installing $1: pacman -S $4" >&2
        as_root pacman -S --needed --noconfirm $4
    elif have brew && [ -n "$5" ]; then
        echo "Installing $1: brew install $5" >&2
        brew install $5
    else
        echo "error: $1 is missing, and this script knows none of this system's package managers" >&2
        exit 1
    fi
}

has_hdf5() {
    [ -n "${HDF5_DIR:-}" ] || pkg-config --exists hdf5 2>/dev/null || { have brew && brew list hdf5 >/dev/null 2>&1; }
}

# A Vulkan loader, and either lavapipe or a driver that the user chose.
has_vulkan() {
    PATH="$PATH:/sbin" ldconfig -p | grep -q 'libvulkan\.so\.1' || return 1
    [ -n "${VK_ICD_FILENAMES:-}${VK_DRIVER_FILES:-}" ] || ls /usr/share/vulkan/icd.d/lvp_icd*.json >/dev/null 2>&1
}

if ! have cargo; then
    echo "error: Rust is missing; install it from https://rustup.rs" >&2
    exit 1
fi
have cc || install "a C compiler" build-essential gcc base-devel ""
has_hdf5 || install HDF5 "libhdf5-dev pkg-config" "hdf5-devel pkgconf" "hdf5 pkgconf" hdf5
if [ "${1:-}" = test ] && [ "$(uname)" = Linux ] && ! has_vulkan; then
    install "lavapipe, a Vulkan driver for CPUs" "mesa-vulkan-drivers libvulkan1" \
        "mesa-vulkan-drivers vulkan-loader" "vulkan-swrast vulkan-icd-loader" ""
fi
if [ "${1:-}" = swiftshader ] && ! have chromium; then
    install "SwiftShader, which comes with Chromium" "chromium libvulkan1" "chromium vulkan-loader" "chromium vulkan-icd-loader" ""
fi
