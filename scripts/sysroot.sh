#!/usr/bin/env bash
# Unpacks the arm64 builds of the libraries that Longwave needs into a folder, for cmake/aarch64.cmake.
#
#   scripts/sysroot.sh FOLDER
#
# It needs no root, and leaves the state of apt and dpkg as it is. apt's sources must serve arm64, as Debian's do.
set -euo pipefail

if (($# != 1)); then
    echo "usage: $0 FOLDER" >&2
    exit 2
fi
sysroot=$1
packages=$("$(dirname "$0")/packages.sh" --libraries)
if [[ -f $sysroot/packages && $(<"$sysroot/packages") == "$packages" ]]; then
    exit 0
fi

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists,archives}/partial
touch "$state/status"

# The machine's hooks would act on its own state, so they are dropped once its settings have been read.
cat >"$state/apt.conf" <<SETTINGS
#clear APT::Update;
#clear DPkg;
#clear APT::Architectures;
APT::Architecture "arm64";
APT::Architectures { "arm64"; };
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Debug::NoLocking "true";
Dir::Cache "$state";
Dir::State::Lists "$state/lists";
Dir::State::extended_states "$state/extended_states";
Dir::State::status "$state/status";
SETTINGS

apt-get -qq -c "$state/apt.conf" update || true # one broken source need not stop the download
# shellcheck disable=SC2086 # one word a package
if ! apt-get -qq -c "$state/apt.conf" install --download-only --no-install-recommends $packages; then
    echo "$0: cannot fetch the libraries for arm64; apt needs a source that has that architecture" >&2
    exit 1
fi

mkdir -p "$sysroot/usr/lib"
ln -sfn usr/lib "$sysroot/lib"
for package in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x -C "$sysroot" --keep-directory-symlink --no-same-owner
done
# An absolute link would lead to this machine's files.
find "$sysroot/usr/lib" -lname '/*' -print0 | while IFS= read -r -d '' link; do
    ln -sfnr "$sysroot$(readlink "$link")" "$link"
done
echo "$packages" >"$sysroot/packages"
