#!/bin/sh
# Makes the passwords that docker-compose.yml needs. Those that exist are kept.
set -eu
cd "$(dirname "$0")"

# The folder keeps other users out. Its files are mounted one by one, for containers' users to read.
mkdir -p secrets
chmod 700 secrets
cd secrets
umask 022

keep() {
    [ -s "$1" ] || printf '%s\n' "$2" >"$1"
}

random() {
    od -An -N24 -tx1 /dev/urandom | tr -d ' \n'
}

keep postgres_password "$(random)"
keep redis_conf "requirepass $(random)"
keep flower_password "$(random)"
keep grafana_password "$(random)"
keep database_url "postgresql://svmq:$(cat postgres_password)@postgres:5432/svmq"
keep broker_url "redis://:$(cut -d' ' -f2 redis_conf)@redis:6379/0"
keep svmq.env "# Settings for the API, the scheduler and the workers, as NAME=value."
echo "The secrets are in $PWD."
