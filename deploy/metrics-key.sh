#!/bin/sh
# Usage: metrics-key.sh API_URL FILE
# Makes sure that FILE holds a key with which Prometheus can read /metrics.
set -eu
url=$1 file=$2

# A key that was revoked, or lost in a restore, is replaced.
if [ -s "$file" ] && SVMQ_URL=$url SVMQ_API_KEY_FILE=$file svmq models list >/dev/null; then
    exit 0
fi
umask 022 # Prometheus runs as another user.
svmq keys create "prometheus-$(date -u +%Y%m%d-%H%M%S)" --role read >"$file.new"
mv "$file.new" "$file"
