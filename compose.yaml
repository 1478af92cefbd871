# Keirin on one machine. docs/guide/operations.md says how to run it, and .env.example what can be set.
name: keirin

x-settings: &settings
  KEIRIN_DATABASE_URL: postgresql://keirin:${POSTGRES_PASSWORD:?set it in .env, as .env.example shows}@postgres:5432/keirin
  KEIRIN_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env, as .env.example shows}@redis:6379/0
  KEIRIN_BLOB_URL: ${KEIRIN_BLOB_URL:-file:///var/lib/keirin/blobs}
  KEIRIN_TASK_EVENTS: "1"
  KEIRIN_GRACE_SECONDS: "20" # keep stop_grace_period more than 5 s above it
  # These are passed on only if they are set.
  KEIRIN_ALLOW_CODE:
  KEIRIN_BACKBONES:
  KEIRIN_TEXT_BACKBONES:
  KEIRIN_AUDIO_BACKBONES:
  KEIRIN_CACHE_GIB:
  KEIRIN_LEASE_SECONDS:
  KEIRIN_ORPHAN_SECONDS:
  KEIRIN_QUOTA_GIB:
  KEIRIN_QUOTA_JOBS:
  KEIRIN_STALL_SECONDS:
  KEIRIN_SWEEP_SECONDS:
  KEIRIN_WEBHOOK_HOSTS:
  KEIRIN_WEBHOOK_KEY:
  AWS_ACCESS_KEY_ID:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:
  AWS_REGION:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  HF_ENDPOINT:
  HF_HUB_OFFLINE:
  HF_TOKEN:

x-container: &container
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, which the default driver does not

x-checks: &checks
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 60s

# There is no migration step: each service migrates the database as it starts, under a lock.
x-service: &service
  <<: *container
  init: true
  stop_grace_period: 30s
  environment: *settings
  volumes: ["blobs:/var/lib/keirin/blobs"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *service
  build:
    context: .
    target: worker
    args: [TORCH_CPU_INDEX_URL]
  healthcheck:
    <<: *checks
    test: [CMD-SHELL, 'find "$$KEIRIN_HOME/worker.alive" -mmin -1 | grep -q .']

services:
  api:
    <<: *service
    build: {context: ., target: api}
    command: keirin api --host 0.0.0.0 --port 8470
    environment:
      <<: *settings
      KEIRIN_TOKEN: ${KEIRIN_TOKEN:?set it in .env, as .env.example shows}
    ports: ["127.0.0.1:${API_PORT:-8470}:8470"]
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - &get from sys import argv; from urllib.request import *; build_opener(ProxyHandler({})).open(argv[1])
        - http://127.0.0.1:8470/readyz

  control:
    <<: *worker
    command: keirin worker --queues schedule,prepare

  predict:
    <<: *worker
    command: keirin worker --queues predict

  train:
    <<: *worker
    command: keirin worker --queues train --workers 1
    environment:
      <<: *settings
      KEIRIN_DEVICE: cpu
    deploy:
      replicas: ${TRAIN_REPLICAS:-2}

  train-gpu:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      target: worker-cuda
      args: [TORCH_CUDA_INDEX_URL]
    command: keirin worker --queues train
    environment:
      <<: *settings
      KEIRIN_DEVICE: cuda # without a GPU it then fails, where it would have trained on the CPU
      KEIRIN_SLOTS_PER_GPU:
      KEIRIN_CUDA_GRAPHS:
    shm_size: 1gb # for NCCL
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  flower:
    <<: *service
    build: {context: ., target: api}
    command: keirin flower --host 0.0.0.0 --port 5555
    environment:
      <<: *settings
      KEIRIN_FLOWER_PASSWORD: ${KEIRIN_FLOWER_PASSWORD:?set it in .env, as .env.example shows}
    volumes: []
    ports: ["127.0.0.1:${FLOWER_PORT:-5555}:5555"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, *get, "http://127.0.0.1:5555/healthcheck"]

  postgres:
    <<: *container
    image: postgres:17
    user: postgres
    command: postgres -c max_connections=200
    environment:
      POSTGRES_USER: keirin
      POSTGRES_DB: keirin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, as .env.example shows}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    stop_grace_period: 30s
    healthcheck:
      <<: *checks
      # Over TCP: while the image sets up a new database, a server that is about to stop answers on the socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, keirin]

  redis:
    <<: *container
    image: redis:7
    user: redis
    # It saves nothing: whatever it loses is sent again from the tables.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env, as .env.example shows}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env, as .env.example shows}
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, redis-cli -h 127.0.0.1 -p 6379 ping | grep -q PONG]

volumes:
  blobs:
  postgres:
