# Postgres, its roles, the migration, a server and two workers on one machine. See docs/operations.md.
name: countersign

x-countersign: &countersign
  image: countersign:local
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-running: &running
  <<: *countersign
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    migrate: { condition: service_completed_successfully }
  volumes: ["./effect.config.ts:/app/effect.config.ts:ro"]

x-environment: &environment
  DATABASE_URL: postgres://countersign_app:${APP_PASSWORD:?see docs/operations.md}@postgres/countersign
  COUNTERSIGN_MASTER_KEY: ${COUNTERSIGN_MASTER_KEY:?see docs/operations.md}
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

services:
  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_DB: countersign
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/operations.md}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets up a new database listens on the socket alone, and then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      retries: 30

  roles:
    image: postgres:17-bookworm
    user: postgres
    entrypoint: [psql, --host=postgres, --dbname=countersign, --set=ON_ERROR_STOP=1]
    volumes: ["../roles.sql:/roles.sql:ro", "./logins.sql:/logins.sql:ro"]
    command: [--username=postgres, --file=/roles.sql, --file=/logins.sql]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?see docs/operations.md}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?see docs/operations.md}
      APP_PASSWORD: ${APP_PASSWORD:?see docs/operations.md}
    depends_on:
      postgres: { condition: service_healthy }

  migrate:
    <<: *countersign
    build: { context: ../.., dockerfile: infra/Dockerfile }
    pull_policy: build
    command: [migrate]
    environment:
      DATABASE_URL: postgres://countersign_owner:${OWNER_PASSWORD:?see docs/operations.md}@postgres/countersign
    depends_on:
      roles: { condition: service_completed_successfully }

  server:
    <<: *running
    environment: *environment
    ports: ["127.0.0.1:7420:7420"]
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7420/v1/health/ready').then((r) => process.exit(r.ok ? 0 : 1))"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *running
    command: [worker, --health-port, "7421"]
    environment:
      <<: *environment
      # From `countersign keygen`. Only workers sign, so the server does not get it.
      COUNTERSIGN_SIGNING_KEY: ${COUNTERSIGN_SIGNING_KEY:?see docs/operations.md}
    deploy: { replicas: 2 }
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7421/v1/health/ready').then((r) => process.exit(r.ok ? 0 : 1))"]
      interval: 10s
      start_period: 30s

volumes:
  postgres:
