#!/bin/sh
# A step for a CI pipeline that has Docker and Trivy: builds the image, and fails if it holds a secret
# or a serious vulnerability for which there is a fix.
set -eu
cd "$(dirname "$0")/.."
image=${1:-svmq}

docker build --pull --tag "$image" .
trivy image --scanners vuln,secret --severity HIGH,CRITICAL --ignore-unfixed --exit-code 1 "$image"
