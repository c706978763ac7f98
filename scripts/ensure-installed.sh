#!/usr/bin/env bash
# Installs those of the named system programs and libraries that are missing.
set -euo pipefail
PATH="$PATH:/sbin:/usr/sbin"

apt_install() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    if ! command -v apt-get >/dev/null; then
        echo "Please install your system's equivalent of: $*" >&2
        return 1
    fi
    "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "$@"
}

has_library() {
    [ "$(uname)" != Linux ] || ldconfig -p | grep -F "$1" >/dev/null
}

# spaCy's English model is not on PyPI. Where its own download fails, conda-forge has the same.
install_parser() {
    local model=en_core_web_md python=.venv/bin/python scratch packages
    "$python" -m pip show --quiet "$model" 2>/dev/null && return
    "$python" -m spacy download "$model" 2>/dev/null && return
    if ! command -v micromamba >/dev/null; then
        echo "Cannot fetch the English parser. Please run: $python -m spacy download $model" >&2
        return 1
    fi
    scratch=$(mktemp -d)
    packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    micromamba create -qy -p "$scratch/env" -c conda-forge --no-deps "spacy-model-$model=3.8"
    find "$scratch/env" -name "$model*" -type d -prune -exec cp -RL {} "$packages" \;
    rm -rf "$scratch"
    "$python" -m pip show --quiet "$model"
}

for need in "$@"; do
    case "$need" in
    opengl)
        { has_library libEGL_mesa.so && has_library libEGL.so && has_library libOpenGL.so; } ||
            apt_install libegl1 libopengl0 libgl1-mesa-dri
        ;;
    osmesa) # the second driver, whose one test skips without it
        has_library libOSMesa.so || apt_install libosmesa6 || true
        ;;
    chromium)
        command -v chromium chromium-browser >/dev/null ||
            apt_install chromium fonts-liberation ||
            .venv/bin/python -m playwright install chromium
        ;;
    # The tests of these three skip without them.
    nginx) command -v nginx >/dev/null || apt_install nginx-light || true ;;
    firefox) command -v firefox-esr firefox >/dev/null || apt_install firefox-esr || true ;;
    webkit)
        { command -v WebKitWebDriver && command -v xvfb-run; } >/dev/null ||
            apt_install webkit2gtk-driver xvfb xauth || true
        ;;
    parser) install_parser ;;
    lme4)
        Rscript -e 'library(lmerTest)' >/dev/null 2>&1 || apt_install r-cran-lme4 r-cran-lmertest
        ;;
    cairo) has_library libcairo.so || apt_install libcairo2 ;;
    npm) command -v npm >/dev/null || apt_install npm ;;
    *) echo "Unknown need: $need" >&2 && exit 2 ;;
    esac
done
