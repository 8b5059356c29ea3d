# shellcheck shell=bash
# Sourced by the other scripts. Each `need_*` function returns at once if its need is met, and
# otherwise installs what is missing. Written for the bash 3.2 of macOS.

set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv

# need_packages runtime|test|bench: put .venv on PATH, with kinrec and the locked packages.
need_packages() {
    local parts=(build runtime "$@" kinrec)
    all_installed "${parts[@]}" || exclusively install_packages "${parts[@]}"
    PATH=$venv/bin:$PATH
}

need_redis() {
    has_redis && return
    [[ -e $root/.redis/.complete ]] || exclusively install_redis
    PATH=$root/.redis/bin:$PATH
    has_redis || fail "There is still no Redis 7 or later. Put one on PATH, or install micromamba."
}

need_chromium() {
    has chromium && return
    say "No chromium is on PATH, and the page tests need it."
    exclusively apt_install chromium || say "Could not install Chromium; please do so yourself."
}

say() { echo "$*" >&2; }
fail() { say "$*"; exit 1; }
has() { type -P "$1" >/dev/null; }

# Standard input and output belong to kinrec, so installers get neither. The lock is on the
# checkout's folder and dies with its holders. Python takes it because macOS has no `flock`.
exclusively() (
    python=$(find_python)
    exec 9<"$root" </dev/null >&2
    "$python" -I -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
    "$@"
)

apt_install() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    has apt-get || return
    [[ $EUID == 0 ]] || as_root=(sudo "${as_root[@]}")
    say "Installing $1 with apt-get."
    # A service that the package starts must not inherit the lock.
    "${as_root[@]}" sh -c 'apt-get -qq update; apt-get -qy install --no-install-recommends "$@"' \
        sh "$1" 9<&-
}

python_fits() { "$1" -I -S -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

find_python() {
    local name
    for name in "${PYTHON:-python3}" python3.{14,13,12,11} python "$venv/bin/python"; do
        python_fits "$name" && echo "$name" && return
        [[ -z ${PYTHON:-} ]] || fail "PYTHON=$PYTHON is not Python 3.11 or later."
    done
    fail "kinrec needs Python 3.11 or later. Install it, or give its path in PYTHON."
}

# What a part's stamp holds while that part is up to date.
fingerprint() {
    local source=$root/scripts/locks/$1.txt
    [[ $1 != kinrec ]] || source=$root/pyproject.toml
    echo "$(cksum <"$source") $("$venv/bin/python" -V 2>&1) $root"
}

all_installed() {
    local part
    for part; do
        [[ $(cat "$venv/.stamp-$part" 2>/dev/null) == "$(fingerprint "$part")" ]] || return
    done
}

install_packages() {
    local part
    venv_works || make_venv
    for part; do
        all_installed "$part" || install_part "$part"
    done
}

# A venv cannot move. One without the marker is the developer's own, and is only added to.
venv_works() {
    python_fits "$venv/bin/python" &&
        [[ ! -e $venv/.checkout || $(<"$venv/.checkout") == "$root" ]] &&
        { "$venv/bin/python" -I -m pip -V || "$venv/bin/python" -I -m ensurepip; } &>/dev/null
}

make_venv() {
    local python package
    python=$(find_python)
    if ! "$python" -I -c 'import ensurepip' 2>/dev/null; then  # Debian packages it separately
        package=$("$python" -I -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')
        apt_install "$package" || fail "$python cannot make a venv: please install $package."
    fi
    say "Making .venv with $("$python" -V)."
    rm -rf "$venv"
    mkdir "$venv"
    echo unfinished >"$venv/.checkout"
    "$python" -I -m venv "$venv"
    echo "$root" >"$venv/.checkout"
}

install_part() {
    local stamp=$venv/.stamp-$1 expected arguments=(--requirement "$root/scripts/locks/$1.txt")
    expected=$(fingerprint "$1")
    [[ $1 != kinrec ]] || arguments=(--no-build-isolation --editable "$root")
    say "Installing into .venv: $1."
    if [[ -e $stamp && ! -s $stamp ]]; then
        # The last attempt did not finish, and pip takes half a package for a whole one.
        # It cannot even uninstall one whose list of files is missing.
        pip_install --force-reinstall "${arguments[@]}" ||
            pip_install --ignore-installed "${arguments[@]}"
    else
        : >"$stamp"
        pip_install "${arguments[@]}"
    fi
    echo "$expected" >"$stamp"
}

pip_install() {
    "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-deps \
        --no-warn-script-location "$@"
}

# Judges the program that kinrec would choose.
has_redis() {
    local program version='v=([0-9]+)'
    program=$(type -P redis-server || type -P valkey-server) &&
        [[ $("$program" --version) =~ $version ]] && ((BASH_REMATCH[1] >= 7))
}

install_redis() {
    local conda
    if has_redis || [[ -e $root/.redis/.complete ]]; then return; fi  # another run was first
    say "No Redis 7 or later is on PATH."
    # Shell set-ups often hide the client behind a function and name it in a variable.
    for conda in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
        has "$conda" || continue
        say "Installing redis-server from conda-forge into .redis."
        rm -rf "$root/.redis"
        "$conda" create --quiet --yes --prefix "$root/.redis" \
            --override-channels --channel conda-forge 'redis-server>=7'
        touch "$root/.redis/.complete"
        return
    done
    if has apt-get; then
        apt_install redis-server || fail "Please run: sudo apt-get install redis-server"
    elif has brew; then
        say "Installing redis with Homebrew."
        brew install redis
    else
        fail "Found no conda, apt-get or Homebrew to install it with. Please install Redis 7 or later."
    fi
}
