# PostgreSQL with pgvector, and a worker. Choose both passwords, here or in docker/.env:
#   POSTGRES_PASSWORD=... PGMATCH_PASSWORD=... docker compose -f docker/compose.yaml up --detach
name: pgmatch

x-pgmatch: &pgmatch
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    PGMATCH_DATABASE_URL: postgresql://app@db/app
    PGPASSWORD: ${PGMATCH_PASSWORD:?Choose a password for the role app}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  db:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the superuser}
      PGMATCH_PASSWORD: ${PGMATCH_PASSWORD:?Choose a password for the role app}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    shm_size: 1gb
    volumes:
      - data:/var/lib/postgresql
      - ./init.sql:/docker-entrypoint-initdb.d/init.sql:ro
    healthcheck:
      # Over TCP, which the image opens only once init.sql has run.
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 2s
      retries: 30
    restart: unless-stopped

  install:
    <<: *pgmatch
    command: [install]
    depends_on:
      db: { condition: service_healthy }

  worker:
    <<: *pgmatch
    depends_on:
      install: { condition: service_completed_successfully }
    stop_grace_period: 2m
    restart: unless-stopped

volumes:
  data:
