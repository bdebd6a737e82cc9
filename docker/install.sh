#!/bin/sh
# Usage: install.sh SOURCE TARGET [EXTRAS]
# Installs Scintra in a virtual environment of its own, with its kernels compiled.
set -eu
python3 -m venv "$2"
"$2/bin/pip" install --quiet --no-cache-dir --constraint "$1/requirements.txt" "$1${3:-}"
"$2/bin/pip" uninstall --quiet --yes pip
find "$2" -type d -name tests -path '*/site-packages/*' ! -path '*/numba/*' ! -path '*/numpy/*' \
    -prune -exec rm -r {} +

trial=$(mktemp -d)
export NUMBA_CACHE_DIR="$2/kernels"
"$2/bin/scintra" demo --folder "$trial/demo"
for method in wavelet llmmse; do
    "$2/bin/scintra" denoise "$trial/demo/camera/blood-pool.dcm" "$trial/out" --method "$method"
done
chmod -R a+rX "$2/kernels"
rm -r "$trial"
