#!/bin/sh
# Prometheus reads no variables in its configuration, so the token reaches it through a file.
set -eu
here=$(dirname "$0")
(umask 077 && printf %s "$GVF_READ_TOKEN" >"$here/../secrets/token")
exec prometheus --config.file="$here/prometheus.yml" "$@"
