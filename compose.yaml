# A server, PostgreSQL and a worker. docs/scaling.md explains each choice.
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose up --build --detach
#   docker compose exec server cat /data/home/admin-token

x-blindtrial: &blindtrial
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  # Docker's defaults forbid the namespaces and mounts that bubblewrap builds its sandbox from.
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  volumes: ["data:/data"]
  environment: &environment
    BLINDTRIAL_DATABASE_URL: postgresql://blindtrial:${POSTGRES_PASSWORD:?put it in .env}@database/blindtrial

services:
  database:
    image: postgres:15
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: blindtrial
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, blindtrial]
      interval: 5s
      retries: 12

  server:
    <<: *blindtrial
    command: [serve, --workers, "0"]
    environment:
      <<: *environment
      # The proxy arrives from the bridge's gateway, which lies in one of Docker's default ranges.
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-172.16.0.0/12,192.168.0.0/16}
      BLINDTRIAL_PATH_PREFIX:
      # Each is passed on if .env or the shell sets it. See "Signing in" in docs/course.md.
      BLINDTRIAL_OIDC_ISSUER:
      BLINDTRIAL_OIDC_CLIENT_ID:
      BLINDTRIAL_OIDC_CLIENT_SECRET:
      BLINDTRIAL_OIDC_CLAIM:
      BLINDTRIAL_OIDC_SCOPES:
      BLINDTRIAL_OIDC_REDIRECT_URI:
    # Loopback only: a reverse proxy on this machine adds TLS.
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      database: { condition: service_healthy }

  worker:
    <<: *blindtrial
    command: [worker]
    healthcheck: { disable: true }
    depends_on:
      server: { condition: service_healthy }

volumes:
  data:
  database:
