name: givens

services:
  proxy:
    build: .
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      GIVENS_DATABASE: postgresql://givens@postgres/givens
      # Apart from the URL, in which a character such as @ would have to be escaped.
      PGPASSWORD: ${POSTGRES_PASSWORD:-givens}
      # Unset, the upstream is OpenAI and each client's own key is passed on.
      GIVENS_UPSTREAM: ${GIVENS_UPSTREAM:-}
      GIVENS_UPSTREAM_KEY: ${GIVENS_UPSTREAM_KEY:-}
      GIVENS_ANALYST_MODEL: ${GIVENS_ANALYST_MODEL:-}
      # The port is published on loopback only. Create an access key before you publish it any wider.
      GIVENS_ALLOW_NO_KEYS: "true"
      GIVENS_ALLOWED_HOSTS: proxy
    ports: ["127.0.0.1:8400:8400"]
    # For a model server on the host, such as http://host.docker.internal:11434/v1.
    extra_hosts: ["host.docker.internal:host-gateway"]
    # Longer than shutdown_timeout, so that open streams can finish.
    stop_grace_period: 70s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Its health check is the image's own.

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: givens
      POSTGRES_DB: givens
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-givens}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=givens]
      interval: 3s
      timeout: 3s
      retries: 20

  prometheus:
    image: prom/prometheus:v2.53.0
    profiles: [monitoring]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:11.1.0
    profiles: [monitoring]
    depends_on: [prometheus]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  postgres:
