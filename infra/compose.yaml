# One host with two GPUs. docs/production.md lists the variables that this file needs.
name: relook

x-s3: &s3
  AWS_ACCESS_KEY_ID: relook
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?}
  AWS_ENDPOINT_URL: http://s3:8333

x-worker-environment: &worker-environment
  <<: *s3
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_API_AUTH_STRING: &prefect-login relook:${PREFECT_PASSWORD:?}
  MLFLOW_TRACKING_URI: http://mlflow:5000
  RELOOK_SEARCH_USER: elastic
  RELOOK_SEARCH_PASSWORD: ${ELASTIC_PASSWORD:?}
  RELOOK_CHECKPOINTS: /checkpoints

x-worker: &worker
  build: &worker-image {context: .., dockerfile: infra/worker.Dockerfile}
  user: ${WORKSPACE_OWNER:-1000:1000}
  init: true
  restart: unless-stopped
  environment: *worker-environment
  depends_on:
    elasticsearch: {condition: service_healthy}
    prefect: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}

x-gpu-worker: &gpu-worker
  <<: *worker
  working_dir: /clones
  entrypoint:
    - sh
    - -c
    - test -d "$$0" || git clone /workspace "$$0"; cd "$$0" && exec relook flow worker gpu
  volumes: ["${WORKSPACE:?}:/workspace:ro", "clones:/clones", "checkpoints:/checkpoints"]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment: {POSTGRES_USER: relook, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?}"}
    configs: [{source: databases, target: /docker-entrypoint-initdb.d/databases.sql}]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, --host, 127.0.0.1, --username, relook], interval: 5s}

  elasticsearch:
    image: elasticsearch:8.19.3
    restart: unless-stopped
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      xpack.security.http.ssl.enabled: "false"
      ingest.geoip.downloader.enabled: "false"
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?}
      ES_JAVA_OPTS: -Xms2g -Xmx2g
    ports: ["127.0.0.1:9200:9200"]
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]
    healthcheck:
      test: [CMD-SHELL, 'curl --fail --user "elastic:$$ELASTIC_PASSWORD" 127.0.0.1:9200']
      interval: 5s
      start_period: 2m

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -s3, -dir=/data, -ip=s3, -ip.bind=0.0.0.0, -volume.max=0, -master.volumeSizeLimitMB=1024]
    environment: *s3
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 2m

  # DVC lists the bucket before it uploads, and SeaweedFS makes none by itself.
  bucket:
    build: *worker-image
    entrypoint: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('relook', exist_ok=True)"]
    environment: *s3
    depends_on: {s3: {condition: service_healthy}}

  prefect:
    image: prefecthq/prefect:3.9.8-python3.11
    restart: unless-stopped
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://relook:${POSTGRES_PASSWORD:?}@postgres:5432/prefect
      # Whoever can call the API can run commands on the workers, and so could any web page.
      PREFECT_SERVER_API_AUTH_STRING: *prefect-login
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200,http://localhost:4200
      # A run ends when it loses its lease, so leases must outlast a restart.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_HOME: /state
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      DO_NOT_TRACK: "1"
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/state"]
    depends_on: {postgres: {condition: service_healthy}}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      start_period: 2m

  mlflow:
    build:
      context: .
      dockerfile_inline: |
        FROM python:3.11-slim
        RUN pip install --no-cache-dir mlflow==3.18.2 psycopg2-binary
    restart: unless-stopped
    command: [mlflow, server, --host, 0.0.0.0, --artifacts-destination, /artifacts]
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://relook:${POSTGRES_PASSWORD:?}@postgres:5432/mlflow
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,127.0.0.1:5000,localhost:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/artifacts"]
    depends_on: {postgres: {condition: service_healthy}}

  control:
    <<: *worker
    command: [control]
    working_dir: /workspace
    volumes: ["${WORKSPACE:?}:/workspace"]

  gpu-0:
    <<: *gpu-worker
    command: [gpu-0]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]}}}

  gpu-1:
    <<: *gpu-worker
    command: [gpu-1]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["1"], capabilities: [gpu]}]}}}

configs:
  databases:
    content: |
      CREATE DATABASE prefect;
      CREATE DATABASE mlflow;

volumes: {postgres: {}, elasticsearch: {}, s3: {}, prefect: {}, mlflow: {}, clones: {}, checkpoints: {}}
