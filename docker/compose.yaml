# Elasticsearch, one run that indexes a file, and the service at http://127.0.0.1:1416/
# ARTICLES=/full/path/articles.jsonl docker compose --file docker/compose.yaml up
name: haystack-fbc

x-image: &image
  build: {context: .., dockerfile: docker/Dockerfile}
  init: true

services:
  elasticsearch:
    image: elasticsearch:8.19.3
    environment:
      discovery.type: single-node
      # It has no login, and so publishes no port.
      xpack.security.enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    volumes:
      - elasticsearch:/usr/share/elasticsearch/data
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow"]
      interval: 5s
      start_period: 120s

  index:
    <<: *image
    command: [index, /articles.jsonl, --index, "http://elasticsearch:9200/articles"]
    volumes:
      - ${ARTICLES:-../examples/articles.jsonl}:/articles.jsonl:ro
    healthcheck: {disable: true}
    depends_on:
      elasticsearch: {condition: service_healthy}

  serve:
    <<: *image
    command: [serve, --index, "http://elasticsearch:9200/articles", --host, 0.0.0.0, --allow-host, serve]
    environment: [HAYSTACK_FBC_API_KEY]
    ports: ["127.0.0.1:1416:1416"]
    restart: unless-stopped
    depends_on:
      index: {condition: service_completed_successfully}

volumes:
  elasticsearch:
