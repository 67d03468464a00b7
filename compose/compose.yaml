# RabbitMQ, a fetcher and an indexer. See docs/compose.md.
name: crawlbus

x-crawlbus: &crawlbus
  build:
    context: ..
    dockerfile: compose/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on:
    rabbitmq:
      condition: service_healthy
  environment:
    CRAWLBUS_BROKER: amqp://crawlbus:${RABBITMQ_PASSWORD:?put one in compose/.env}@rabbitmq:5672/%2F
  healthcheck:
    # The status has queue depths only when the data folder can be read and the broker answers.
    test: ["CMD-SHELL", "crawlbus status --json | grep -q '\"dead_letters\"'"]
    interval: 30s
    timeout: 20s
    start_period: 30s

services:
  rabbitmq:
    image: rabbitmq:4.2
    hostname: rabbitmq # its data is filed under this name
    user: rabbitmq # or the health check may make the Erlang cookie as root
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: crawlbus
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?put one in compose/.env}
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      test: ["CMD", "rabbitmq-diagnostics", "-q", "check_port_connectivity"]
      interval: 15s
      timeout: 15s
      start_period: 90s

  fetcher:
    <<: *crawlbus
    command: ["run", "-c", "/etc/crawlbus/fetcher.toml"]
    volumes:
      - ./config:/etc/crawlbus:ro
      - fetcher:/data

  indexer:
    <<: *crawlbus
    command: ["run", "-c", "/etc/crawlbus/indexer.toml"]
    volumes:
      - ./config:/etc/crawlbus:ro
      - indexer:/data

volumes:
  rabbitmq:
  fetcher:
  indexer:
