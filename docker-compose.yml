# docker compose up --detach. See docs/deploy.md.

x-kinrec: &kinrec
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    redis:
      condition: service_healthy
  environment:
    KINREC_REDIS_URL: redis://redis:6379
    # Filled with a random key on the first start, unless KINREC_API_KEY is given.
    KINREC_API_KEY_FILE: /var/lib/kinrec/api-key
    # Passed on only if given: a default here would override what `kinrec build` chose.
    KINREC_API_KEY:
    KINREC_MEASURE:
    KINREC_METHOD:
    KINREC_K:
    KINREC_MIN_SUPPORT:
    KINREC_RATING_MIN:
    KINREC_RATING_MAX:
    KINREC_THREADS:
    KINREC_WORKERS:

services:
  # Holds the only copy of the ratings. It has no password, so it must not be published.
  redis:
    image: redis:8
    command: ["redis-server", "--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction"]
    restart: unless-stopped
    volumes:
      - redis-data:/data
    healthcheck:
      # While it loads its data, Redis answers with an error instead.
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m

  api:
    <<: *kinrec
    command: ["kinrec", "serve", "--no-refresher"]
    ports:
      - "${KINREC_PUBLISH:-127.0.0.1:8000}:8000"
    volumes:
      - api-key:/var/lib/kinrec

  worker:
    <<: *kinrec
    command: ["kinrec", "worker"]
    healthcheck:
      # The image's check asks the API, which this container does not run.
      disable: true

volumes:
  api-key:
  redis-data:
