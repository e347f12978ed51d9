#!/usr/bin/env bash
# Installs the system packages that a job lacks, or prints the command that would.
#
#   scripts/packages.sh [--check] build|test|browser|documents|cross|mpi|clang|deb|wheel|install|lint
#   scripts/packages.sh --libraries
#
# A job includes those that it needs, as listed below. --check never installs.
# --libraries prints the apt packages that a build compiles and links against, installed or not.
set -euo pipefail

install=true
if [[ ${1-} == --check ]]; then
    install=false
    shift
fi
case ${1-} in
build | --libraries) jobs="build" ;;
test) jobs="build test" ;;
browser) jobs="build test browser" ;;
documents) jobs="build test documents" ;;
cross) jobs="build test cross" ;;
mpi) jobs="build test mpi" ;;
clang) jobs="build test clang" ;;
deb) jobs="build deb" ;;
wheel) jobs="build wheel" ;;
install) jobs="build test deb wheel install" ;;
lint) jobs="build test cross mpi clang lint" ;;
*)
    echo "usage: $0 [--check] build|test|browser|documents|cross|mpi|clang|deb|wheel|install|lint, or $0 --libraries" >&2
    exit 2
    ;;
esac
# What only running needs comes with every job, but no build is refused for the lack of it.
! $install || jobs+=" use"

read -r compiler _ <<<"${CC:-cc}"

# Things are looked for, not packages, so that whatever was installed another way counts.
has() {
    case $1 in
    program) command -v "$2" ;;
    browser) command -v chromium || command -v chromium-browser ;;
    firefox) command -v firefox-esr || command -v firefox ;;
    script) compgen -G "/usr/share/javascript/$2/*.js" || compgen -G "/usr/lib/node_modules/$2/lib/*.js" ||
        compgen -G "/usr/local/lib/node_modules/$2/lib/*.js" ;;
    library) pkg-config --exists "$2" ;;
    header) echo "#include <$2>" | ${CC:-cc} -E - ;;
    cross) echo "#include <$2>" | aarch64-linux-gnu-gcc -E - ;;
    runtime) compgen -G "$(clang-14 -print-resource-dir)/lib/*/libclang_rt.$2*" ;;
    loader) PATH=$PATH:/sbin ldconfig -p | grep "$2" ;;
    opencl) compgen -G "/etc/OpenCL/vendors/*$2*" ;;
    locale) [[ -f /usr/share/i18n/locales/$2 ]] ;;
    font) find /usr/share/fonts -name "$2" | grep . ;;
    data) [[ -e /usr/share/$2 ]] ;;
    charset) ! command -v iconv || iconv -f "$2" -t UTF-8 ;;
    module) python3 -c "import $2" ;;
    trust) [[ -s /etc/ssl/certs/$2 || -s /etc/pki/tls/cert.pem || -s /etc/ssl/cert.pem ]] ;;
    esac >/dev/null 2>&1
}

# The job, what to look for, and its package for apt, dnf and pacman.
table() {
    cat <<TABLE
build program ${compiler}           gcc                   gcc                   gcc
build header  stdio.h               libc6-dev             glibc-devel           glibc
build program make                  make                  make                  make
build program cmake                 cmake                 cmake                 cmake
build program pkg-config            pkg-config            pkgconf-pkg-config    pkgconf
build library jansson               libjansson-dev        jansson-devel         jansson
build library libpcre2-8            libpcre2-dev          pcre2-devel           pcre2
build library libutf8proc           libutf8proc-dev       utf8proc-devel        libutf8proc
build header  libstemmer.h          libstemmer-dev        libstemmer-devel      libstemmer
build library libxxhash             libxxhash-dev         xxhash-devel          xxhash
build library yajl                  libyajl-dev           yajl-devel            yajl
build library libedit               libedit-dev           libedit-devel         libedit
build library libcurl               libcurl4-openssl-dev  libcurl-devel         curl
build library libmicrohttpd         libmicrohttpd-dev     libmicrohttpd-devel   libmicrohttpd
build library libcrypto             libssl-dev            openssl-devel         openssl
build library libarchive            libarchive-dev        libarchive-devel      libarchive
build library libxml-2.0            libxml2-dev           libxml2-devel         libxml2
build library libgit2               libgit2-dev           libgit2-devel         libgit2
use   program pdftotext             poppler-utils         poppler-utils         poppler
use   data    poppler/cMap          poppler-data          poppler-data          poppler-data
build script  marked                libjs-marked          marked                marked
build header  CL/cl.h               opencl-c-headers      opencl-headers        opencl-headers
build trust   ca-certificates.crt   ca-certificates       ca-certificates       ca-certificates
build charset GBK                   libc-gconv-modules-extra glibc-gconv-extra  glibc
test  library cmocka                libcmocka-dev         libcmocka-devel       cmocka
test  module  ensurepip             python3-venv          python3               python
test  program openssl               openssl               openssl               openssl
test  program git                   git                   git                   git
test  locale  tr_TR                 locales               glibc-locale-source   glibc
test  loader  libOpenCL.so.1        ocl-icd-libopencl1    ocl-icd               ocl-icd
test  opencl  pocl                  pocl-opencl-icd       pocl                  pocl
cross program oclgrind              oclgrind              oclgrind              oclgrind
cross program aarch64-linux-gnu-gcc gcc-aarch64-linux-gnu gcc-aarch64-linux-gnu aarch64-linux-gnu-gcc
cross cross   stdio.h               libc6-dev-arm64-cross 'sysroot-aarch64-*'   aarch64-linux-gnu-glibc
cross program qemu-aarch64          qemu-user             qemu-user             qemu-user
cross header  simde/simde-arch.h    libsimde-dev          simde-devel           simde
mpi   library ompi                  libopenmpi-dev        openmpi-devel         openmpi
mpi   program mpirun                openmpi-bin           openmpi               openmpi
clang program clang-14              clang-14              clang14               clang14
clang runtime fuzzer                libclang-rt-14-dev    compiler-rt14         compiler-rt14
clang program llvm-symbolizer-14    llvm-14               llvm14                llvm14
deb   program dpkg-shlibdeps        dpkg-dev              dpkg-dev              dpkg
deb   program file                  file                  file                  file
wheel module  ensurepip             python3-venv          python3               python
install program bwrap               bubblewrap            bubblewrap            bubblewrap
install program c++                 g++                   gcc-c++               gcc
install program groff               groff-base            groff-base            groff
install program zsh                 zsh                   zsh                   zsh
install program fish                fish                  fish                  fish
documents program pandoc            pandoc                pandoc                pandoc
documents program lowriter          libreoffice-writer    libreoffice-writer    libreoffice-still
documents font    DejaVuSans.ttf    fonts-dejavu-core     dejavu-sans-fonts     ttf-dejavu
lint  program clang-tidy-14         clang-tidy-14         clang14-tools-extra   clang14
browser browser -                   chromium              chromium              chromium
browser program chromedriver        chromium-driver       chromedriver          chromium
browser firefox -                   firefox-esr           firefox               firefox
TABLE
}

if [[ $1 == --libraries ]]; then
    table | awk '$1 == "build" && ($2 == "library" || $2 == "header") { print $4 }'
    exit 0
fi

apt=() dnf=() pacman=()
while read -r job kind thing for_apt for_dnf for_pacman; do
    if [[ " $jobs " == *" $job "* ]] && ! has "$kind" "$thing" </dev/null; then
        apt+=("$for_apt") dnf+=("$for_dnf") pacman+=("$for_pacman")
    fi
done < <(table)
((${#apt[@]} > 0)) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)

give_up() {
    printf 'Longwave needs packages that are not installed. %s\n\n    %s\n\n' "$1" "$2" >&2
    exit 1
}

prefix=${as_root[*]:+sudo }
if has program apt-get; then
    command="${prefix}apt-get update && ${prefix}apt-get install -y ${apt[*]}"
elif has program dnf; then
    give_up "Run:" "${prefix}dnf install ${dnf[*]}"
elif has program pacman; then
    give_up "Run:" "${prefix}pacman -S --needed ${pacman[*]}"
else
    give_up "Install your system's equivalent of:" "apt-get install ${apt[*]}"
fi
$install || give_up "\`make run\` installs them, as does:" "$command"

if ((EUID != 0)); then
    has program sudo || give_up "Run, as root:" "${command//sudo /}"
    # sudo may ask for a password only where someone can type it.
    [[ -t 0 ]] || as_root+=(-n)
    echo "Installing ${apt[*]}" >&2
    "${as_root[@]}" true || give_up "Ask an administrator to run:" "$command"
fi

apt_get() {
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120 "$@"
}
apt_get update || true # one broken source need not stop the install
apt_get install -y --no-install-recommends "${apt[@]}" || give_up "Installing them failed. Run:" "$command"
