# POSTGRES_PASSWORD=... docker compose -f deploy/compose.yaml up --build
# A Dask port runs any code sent to it, so ports are published on loopback only.
name: mcpbench

x-mcpbench: &mcpbench
  image: mcpbench
  pull_policy: never  # prefect-server builds it; two builds of one name would race
  init: true
  restart: unless-stopped

x-storage: &storage
  # Read by fsspec where they are set in your shell. They never go in a config.
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_REGION:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:

x-volumes: &volumes
  - ${MCPBENCH_DATA:-../mcpbench/datasets}:/data:ro
  - ${MCPBENCH_CONF:-../conf}:/conf:ro
  - ../mcpbench/datasets:/mcpbench/datasets:ro  # where the example configs look for Adult
  - runs:/runs

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -U, prefect]
      interval: 5s
      retries: 20

  prefect-server:
    <<: *mcpbench
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect@postgres/prefect
      PGPASSWORD: ${POSTGRES_PASSWORD}  # apart from the address, in which @, / and % have meanings
      PREFECT_UI_API_URL: http://127.0.0.1:4200/api
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 40

  prefect-worker:
    <<: *mcpbench
    command: [prefect, worker, start, --pool, mcpbench, --type, process, --install-policy, never, --limit, "1"]
    environment:
      <<: *storage
      PREFECT_API_URL: http://prefect-server:4200/api
    volumes: *volumes
    depends_on:
      prefect-server: {condition: service_healthy}

  dask-scheduler:
    <<: *mcpbench
    command: [dask, scheduler, --port, "8786", --no-dashboard]
    ports: ["127.0.0.1:8786:8786"]

  dask-worker:
    <<: *mcpbench
    command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads, "1", --memory-limit, 4GB, --no-dashboard]
    environment: *storage
    volumes: *volumes
    deploy: {replicas: 2}
    depends_on: [dask-scheduler]

volumes:
  postgres:
  runs:
