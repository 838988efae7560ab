#!/usr/bin/env bash
set -euo pipefail
cargo-bundle-licenses --format yaml --output THIRDPARTY.yml
"$PREFIX/bin/python" -m pip install --no-deps --no-build-isolation ./bindings/python
