#!/usr/bin/env bash
set -euo pipefail
"$PREFIX/bin/R" CMD INSTALL bindings/r
