# Everloop with PostgreSQL, Temporal, three workers and the server. See docs/deploying.md.
name: everloop

x-everloop: &everloop
  build: .
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
    temporal-namespace: { condition: service_completed_successfully }

x-settings: &settings
  EVERLOOP_DATABASE_URL: postgres://everloop@postgres/everloop
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
  TEMPORAL_ADDRESS: temporal:7233
  EVERLOOP_ENCRYPTION_KEYS: ${EVERLOOP_ENCRYPTION_KEYS:-}
  # The server needs the provider too, to embed memories.
  OPENAI_API_KEY: ${OPENAI_API_KEY:-}
  OPENAI_BASE_URL: ${OPENAI_BASE_URL:-}

x-probe: &probe
  interval: 5s
  timeout: 5s
  retries: 12
  start_period: 30s

x-temporal-tools: &temporal-tools
  image: temporalio/admin-tools:1.31.0
  restart: on-failure
  entrypoint: [sh, -euc]

services:
  worker:
    <<: *everloop
    deploy: { replicas: 3 }
    volumes: ["${EVERLOOP_APP_FOLDER:-./examples/travel}:/everloop/app:ro"]
    environment:
      <<: *settings
      EVERLOOP_MODEL: ${EVERLOOP_MODEL:-}
      EVERLOOP_RATE_LIMITS: ${EVERLOOP_RATE_LIMITS:-}
      EVERLOOP_DRAIN_TIMEOUT: 30s
    # Longer than the drain, or Docker would kill the worker in the middle of it.
    stop_grace_period: 40s
    healthcheck:
      <<: *probe
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]

  server:
    <<: *everloop
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:7420:7420"]
    environment:
      <<: *settings
      EVERLOOP_TOKEN: ${EVERLOOP_TOKEN:?Set EVERLOOP_TOKEN in .env}
    healthcheck:
      <<: *probe
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7420/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]

  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: everloop
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *probe
      # Over TCP, on which the temporary server of the first start does not listen.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, everloop]

  temporal-schema:
    <<: *temporal-tools
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *password
    command:
      - |
        prepare() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u everloop --db $$1"
          versions="/etc/temporal/schema/postgresql/v12/$$2/versioned"
          $$tool update-schema -d "$$versions" && return
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "$$versions"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: everloop
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/tuning.yaml
    configs:
      - { source: temporal-tuning, target: /etc/temporal/tuning.yaml }
    healthcheck:
      <<: *probe
      test: [CMD, nc, -z, 127.0.0.1, "7233"]

  temporal-namespace:
    <<: *temporal-tools
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command:
      - |
        until temporal operator namespace describe --namespace default; do
          temporal operator namespace create --namespace default --retention 3d || sleep 1
        done

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]

configs:
  temporal-tuning:
    content: |
      system.enableActivityEagerExecution: [{ value: true }]
      history.transferProcessorMaxPollRPS: [{ value: 2000 }]
      history.transferProcessorMaxPollHostRPS: [{ value: 5000 }]

volumes:
  postgres:
