# blobtend on PostgreSQL and MinIO. See README.md for the three passwords.
name: blobtend

x-minio-root: &minio-root
  MINIO_ROOT_USER: admin
  MINIO_ROOT_PASSWORD: ${MINIO_ROOT_PASSWORD:?set it in deploy/.env}

services:
  blobtend:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    environment:
      BLOBTEND_DATABASE: postgres://blobtend@postgres/blobtend
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      BLOBTEND_STORE: s3://my-bucket
      AWS_ENDPOINT_URL: http://minio:9000
      AWS_ALLOW_HTTP: "true"
      # A browser cannot reach the store under that name.
      BLOBTEND_OWN_LINKS: "true"
      AWS_ACCESS_KEY_ID: blobtend
      AWS_SECRET_ACCESS_KEY: ${STORE_SECRET:?set it in deploy/.env}
    ports: ["127.0.0.1:8080:8080"]
    read_only: true
    # Scans spill to disk.
    volumes: ["scratch:/tmp"]
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
      bucket: { condition: service_completed_successfully }

  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: blobtend
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=blobtend]
      interval: 2s
      retries: 30
    restart: unless-stopped

  minio:
    image: &minio ${MINIO_IMAGE:-quay.io/minio/minio:RELEASE.2025-04-22T22-12-26Z}
    command: [server, /data]
    environment: *minio-root
    volumes: ["minio:/data"]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # Makes the bucket, and a user that has only the policy's rights.
  bucket:
    image: *minio
    environment:
      <<: *minio-root
      STORE_SECRET: ${STORE_SECRET:?set it in deploy/.env}
    volumes: ["./iam:/iam:ro"]
    entrypoint: [/bin/sh, -ec]
    command:
      - |
        mc alias set store http://minio:9000 "$$MINIO_ROOT_USER" "$$MINIO_ROOT_PASSWORD"
        mc mb --ignore-existing store/my-bucket
        mc admin user add store blobtend "$$STORE_SECRET"
        mc admin policy create store blobtend /iam/minio.json
        mc admin policy attach store blobtend --user blobtend
    depends_on:
      minio: { condition: service_healthy }

volumes:
  postgres:
  minio:
  scratch:
