# RabbitMQ, a fetcher, an indexer and the web front end. The profile "redis" adds a shared frontier.
# See docs/guides/compose.md.
name: crawlbus

x-crawlbus: &crawlbus
  build:
    context: ..
    dockerfile: compose/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on: &depends-on
    rabbitmq:
      condition: service_healthy
  environment: &environment
    CRAWLBUS_BROKER: amqp://crawlbus:${RABBITMQ_PASSWORD:?put one in compose/.env}@rabbitmq:5672/%2F
  healthcheck: &healthcheck
    test: ["CMD", "python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:9100/healthz')"]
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

  redis:
    profiles: ["redis"]
    image: redis:7.4
    user: redis
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-} # demanded below, since Compose reads this line without the profile too
    command:
      - sh
      - -c
      - exec redis-server /etc/crawlbus/redis.conf --requirepass "$${REDISCLI_AUTH:?put REDIS_PASSWORD in compose/.env}"
    volumes:
      - ./config:/etc/crawlbus:ro
      - redis:/data
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 15s
      timeout: 5s
      start_period: 5m # it loads the whole frontier first

  fetcher:
    <<: *crawlbus
    command: ["run", "-c", "/etc/crawlbus/fetcher.toml", "--metrics-port", "9100"]
    deploy:
      replicas: ${FETCHERS:-1}
    depends_on:
      <<: *depends-on
      redis:
        condition: service_healthy
        required: false
    environment:
      <<: *environment
      FRONTIER: ${FRONTIER:-sqlite}
    volumes:
      - ./config:/etc/crawlbus:ro
      - fetcher:/data

  indexer:
    <<: *crawlbus
    command: ["run", "-c", "/etc/crawlbus/indexer.toml", "--metrics-port", "9100"]
    volumes:
      - ./config:/etc/crawlbus:ro
      - indexer:/data

  serve:
    <<: *crawlbus
    command: ["serve", "-c", "/etc/crawlbus/serve.toml", "--port", "8080"]
    ports:
      - ${SERVE_ADDRESS:-127.0.0.1:8080}:8080
    environment:
      <<: *environment
      CRAWLBUS_TOKEN: ${CRAWLBUS_TOKEN:-} # without one, only search is open
      SERVER_NAME: ${SERVER_NAME:-localhost}
      FRONTIER: ${FRONTIER:-sqlite}
    volumes:
      - ./config:/etc/crawlbus:ro
      - indexer:/data # writable, since SQLite's readers share memory through a file
    healthcheck:
      <<: *healthcheck
      # A search that the log does not count. /healthz would need the token.
      test: ["CMD", "python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8080/api/search?q=health&finished=0')"]

volumes:
  rabbitmq:
  redis:
  fetcher:
  indexer:
