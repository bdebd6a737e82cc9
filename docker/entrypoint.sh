#!/bin/sh
# numba reads only a cache that it could also write, and compiles again for another kind of CPU.
set -eu
export NUMBA_CACHE_DIR="${TMPDIR:-/tmp}/kernels"
[ -d "$NUMBA_CACHE_DIR" ] || cp -R "$(dirname "$(command -v scintra)")/../kernels" "$NUMBA_CACHE_DIR"
exec scintra "$@"
