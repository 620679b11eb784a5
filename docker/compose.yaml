# Elasticsearch, one run that indexes a file, and the service at http://127.0.0.1:1416/
# TORCH_INDEX=URL ARTICLES=/full/path/articles.jsonl docker compose --file docker/compose.yaml up
name: haystack-fbc

x-image: &image
  build: {context: .., dockerfile: docker/Dockerfile, args: [TORCH_INDEX]}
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
    # A bad row is named, and makes the run fail. The service may still start, so long as there is an index.
    # A line that is not JSON stops the whole file. If there is no index yet, a feed then stores the other lines.
    entrypoint: [sh, -c]
    command:
      - >-
        haystack-fbc index /articles.jsonl --index http://elasticsearch:9200/articles
        || haystack-fbc info --index http://elasticsearch:9200/articles
        || haystack-fbc index - --index http://elasticsearch:9200/articles < /articles.jsonl
        || haystack-fbc info --index http://elasticsearch:9200/articles
    volumes:
      - data:/data
      - ${ARTICLES:-../examples/articles.jsonl}:/articles.jsonl:ro
    healthcheck: {disable: true}
    depends_on:
      elasticsearch: {condition: service_healthy}

  serve:
    <<: *image
    command: [serve, --index, "http://elasticsearch:9200/articles", --host, 0.0.0.0, --allow-host, serve]
    environment: [HAYSTACK_FBC_API_KEY]
    volumes:
      - data:/data
    ports: ["127.0.0.1:1416:1416"]
    restart: unless-stopped
    depends_on:
      index: {condition: service_completed_successfully}

volumes:
  elasticsearch:
  # The ids of the stories.
  data:
