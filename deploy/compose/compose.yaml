# Three nodes behind nginx, with PostgreSQL, Valkey and SeaweedFS, on one machine.
# docs/cluster.md shows how to make the .env file that holds the secrets.
name: larder

services:
  balancer:
    image: nginx:1.28-alpine
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    depends_on: [larder]
    restart: unless-stopped

  larder:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    deploy: {replicas: 3}
    environment:
      LARDER_DATABASE_URL: postgres://larder:${POSTGRES_PASSWORD:?set it in .env}@postgres/larder?sslmode=disable
      LARDER_REDIS_URL: redis://valkey:6379
      LARDER_STORAGE_URL: s3://larder?endpoint=http://s3:8333
      LARDER_SECRET_KEY: ${LARDER_SECRET_KEY:?set it in .env}
      LARDER_ADMIN_TOKEN: ${LARDER_ADMIN_TOKEN:?set it in .env}
      AWS_ACCESS_KEY_ID: larder
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in .env}
      AWS_EC2_METADATA_DISABLED: "true"
    read_only: true
    tmpfs: ["/data:uid=65532,gid=65532"]
    stop_grace_period: 70s
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
      valkey: {condition: service_started}
    restart: unless-stopped

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: larder
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=larder]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # No count depends on what it keeps, so it keeps nothing.
  valkey:
    image: valkey/valkey:8-alpine
    command: [valkey-server, --save, ""]
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.09
    command: [server, -dir=/data, -ip=s3, -master.peers=none, -master.telemetry=false, -master.volumeSizeLimitMB=1024, -volume.max=0, -filer, -s3]
    environment:
      AWS_ACCESS_KEY_ID: larder
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in .env}
    volumes: ["s3:/data"]
    restart: unless-stopped

  # Makes the bucket. The answer 409 means that it is there.
  bucket:
    image: curlimages/curl:8.14.1
    environment:
      SECRET: ${S3_SECRET_KEY:?set it in .env}
    entrypoint: [sh, -c]
    command:
      - >-
        until curl -s -o /dev/null -w '%{http_code}' -X PUT --aws-sigv4 aws:amz:us-east-1:s3 --user "larder:$$SECRET"
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' http://s3:8333/larder | grep -qE '200|409'; do sleep 1; done
    depends_on: [s3]

volumes:
  postgres:
  s3:
