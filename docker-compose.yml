# Run deploy/make-secrets.sh once, then `docker compose up --build --wait`. See docs/cluster.md.
name: svmq

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # It rotates, which the default driver does not.

x-connections: &connections
  SVMQ_DATABASE_URL_FILE: /run/secrets/database_url
  SVMQ_BROKER_URL_FILE: /run/secrets/broker_url

x-svmq: &svmq
  <<: *confined
  image: svmq
  pull_policy: never
  init: true
  environment: *connections
  env_file:
    - path: deploy/secrets/svmq.env
      required: false
  secrets: [database_url, broker_url]
  volumes:
    - files:/var/lib/svmq/files
    - cache:/var/cache/svmq
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-checks: &checks
  interval: 30s
  timeout: 10s
  start_period: 60s
  start_interval: 2s

services:
  postgres:
    <<: *confined
    image: postgres:17
    user: postgres
    # Each worker holds a connection, and up to two for each process.
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    environment:
      POSTGRES_USER: svmq
      POSTGRES_DB: svmq
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password]
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *checks
      # Over TCP, as the server that sets up a new database answers on the socket and then stops.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, svmq]

  redis:
    <<: *confined
    image: redis:7
    user: redis
    # Nothing is saved: the ledger sends every lost message again.
    command: [redis-server, /run/secrets/redis_conf, --save, ""]
    secrets: [redis_conf]
    healthcheck:
      <<: *checks
      test:
        - CMD-SHELL
        - REDISCLI_AUTH=$$(cut -d' ' -f2 /run/secrets/redis_conf) redis-cli -p 6379 ping | grep -qx PONG

  migrate:
    <<: *svmq
    build: .
    command: [svmq, db, upgrade]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *svmq
    command: [svmq, api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *connections
      SVMQ_PLAIN_HTTP: "1" # Its port is published on the host's loopback alone.
      SVMQ_FLOWER_URL: ${SVMQ_FLOWER_URL:-http://127.0.0.1:5555}
      SVMQ_FLOWER_PASSWORD_FILE: /run/secrets/flower_password
    secrets: [database_url, broker_url, flower_password]
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 15s
    healthcheck:
      <<: *checks
      test: [CMD, health.py, "http://127.0.0.1:8000/healthz"]

  scheduler:
    <<: *svmq
    command: [svmq, scheduler]
    volumes:
      - files:/var/lib/svmq/files
      - cache:/var/cache/svmq
      # Schedules read their inputs and write their outputs here.
      - ${SVMQ_DATA:-data}:/data
    stop_grace_period: 60s
    healthcheck:
      <<: *checks
      test: [CMD, health.py, scheduler]

  worker:
    <<: *svmq
    command: [svmq, worker]
    # Longer than SVMQ_TASK_TIMEOUT, so that it can finish its tasks.
    stop_grace_period: 130s
    healthcheck:
      <<: *checks
      test: [CMD, health.py, worker]

  flower:
    <<: *svmq
    command: [svmq, flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      SVMQ_PLAIN_HTTP: "1" # As for the API.
      SVMQ_BROKER_URL_FILE: /run/secrets/broker_url
      SVMQ_FLOWER_PASSWORD_FILE: /run/secrets/flower_password
    env_file: []
    secrets: [broker_url, flower_password]
    volumes: []
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      <<: *checks
      test: [CMD, health.py, "http://127.0.0.1:5555/healthcheck"]

  metrics-key:
    <<: *svmq
    profiles: [monitoring]
    command: [metrics-key.sh, "http://api:8000", /var/lib/svmq/metrics/key]
    restart: "no"
    volumes:
      - metrics-key:/var/lib/svmq/metrics
    depends_on:
      api: { condition: service_healthy }

  prometheus:
    <<: *confined
    profiles: [monitoring]
    image: prom/prometheus:v3.13.1
    user: nobody
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - metrics-key:/var/lib/svmq/metrics:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    depends_on:
      metrics-key: { condition: service_completed_successfully }
    healthcheck:
      <<: *checks
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", up]

  grafana:
    <<: *confined
    profiles: [monitoring]
    image: grafana/grafana:13.3.1
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/svmq.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    secrets: [grafana_password]
    volumes:
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      prometheus: { condition: service_healthy }
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

secrets:
  postgres_password: { file: deploy/secrets/postgres_password }
  database_url: { file: deploy/secrets/database_url }
  redis_conf: { file: deploy/secrets/redis_conf }
  broker_url: { file: deploy/secrets/broker_url }
  flower_password: { file: deploy/secrets/flower_password }
  grafana_password: { file: deploy/secrets/grafana_password }

volumes:
  postgres:
  files:
  cache:
  data:
  metrics-key:
  prometheus:
  grafana:
