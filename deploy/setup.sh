# shellcheck shell=bash
# Installs what deploy/quickstart and tests/run need. Source it from the project's root.

# shellcheck disable=SC2034
product_packages=(
    ca-certificates gcc libc6-dev meson ninja-build pkgconf protobuf-c-compiler postgresql
    libarchive-dev libcurl4-gnutls-dev libexpat1-dev libglib2.0-dev libgnutls28-dev libjansson-dev
    libmicrohttpd-dev libnanomsg-dev libpq-dev libprotobuf-c-dev libsodium-dev libxxhash-dev
    libpcre2-dev libyaml-dev libzstd-dev tzdata zlib1g-dev
    libdebuginfod-dev libdw-dev libelf-dev libiberty-dev
)
# Debian's npm conflicts with a Node.js from elsewhere, which brings its own.
command -v npm >/dev/null || product_packages+=(nodejs npm)

export DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1
export DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1

say() {
    printf '==> %s\n' "$*" >&2
}

# Shows a command's output only when it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\nerror: this failed: %s\n' "$output" "$*" >&2
        return 1
    }
}

is_installed() {
    # Any flavour of libcurl will do, and they exclude each other.
    if [[ $1 == libcurl4-* ]] && pkg-config --exists libcurl 2>/dev/null; then
        return 0
    fi
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian; if the build fails, install the equivalents of: $*"
        return 0
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "error: there is no sudo; as root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    say "Installing ${missing[*]}"
    quietly "${as_root[@]}" apt-get update
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends "${missing[@]}"
}

# usage: install_from_conda NAME PACKAGE...   Installs into build/tools/NAME, once.
install_from_conda() {
    local prefix=$PWD/build/tools/$1
    [[ -e $prefix/.complete ]] && return 0
    command -v micromamba >/dev/null || return 1
    say "Installing ${*:2} from conda-forge into build/tools"
    rm -rf "$prefix"
    quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge \
        "${@:2}" && touch "$prefix/.complete"
}

# Succeeds once a .NET SDK is on PATH.
find_dotnet() {
    [[ -n $(dotnet --list-sdks 2>/dev/null) ]] && return 0
    if install_from_conda dotnet 'dotnet-sdk>=10' 'dotnet-aspnetcore>=10'; then
        export DOTNET_ROOT=$PWD/build/tools/dotnet/lib/dotnet
        export PATH=$DOTNET_ROOT:$PATH
        return 0
    fi
    say "There is no .NET SDK on PATH. Get one from https://dot.net, or install micromamba and" \
        "run this again, which takes it from conda-forge."
    return 1
}

# usage: build_product DIRECTORY [MESON-OPTION...]
build_product() {
    say "Building in $1"
    [[ -e $1/build.ninja ]] || quietly meson setup "$@"
    quietly ninja -C "$1"
}
