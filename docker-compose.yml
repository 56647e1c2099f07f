# The secrets come from the environment or from .env, which `make .env` writes. See docs/deployment.md.

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # It rotates, so that weeks of logs do not fill the disk.

# Whoever reaches a Dask port can run any code there, so these share a network with the server alone.
x-dask: &dask
  <<: *service
  profiles: [cluster]
  build: .
  networks: [dask]
  cap_drop: [ALL]
  healthcheck: {disable: true}

services:
  gvf:
    <<: *service
    build: .
    environment:
      GVF_STORE: redis://redis:6379/0
      GVF_TOKEN: ${GVF_TOKEN:?run make .env, or set it}
      GVF_READ_TOKEN: ${GVF_READ_TOKEN:?run make .env, or set it}
      GVF_MEMORY: ${GVF_MEMORY:-1GiB}
      GVF_CLUSTER: ${GVF_CLUSTER:-} # tcp://scheduler:8786, with the profile `cluster`.
    ports: ["127.0.0.1:8000:8000"]
    networks: [default, store, dask]
    cap_drop: [ALL]
    stop_grace_period: 40s # It takes a last checkpoint.
    depends_on:
      redis: {condition: service_healthy}

  redis:
    <<: *service
    image: redis:7.4
    # It has no password, because only the server shares its network.
    command: [redis-server, /etc/redis/redis.conf, --protected-mode, "no", --maxmemory, "${REDIS_MEMORY:-4gb}"]
    networks: [store]
    volumes:
      - ./deploy/redis.conf:/etc/redis/redis.conf:ro
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 150

  prometheus:
    <<: *service
    image: prom/prometheus:v2.53.4
    entrypoint: [sh, /gvf/prometheus/start.sh]
    command: [--storage.tsdb.path=/prometheus]
    environment:
      GVF_READ_TOKEN: ${GVF_READ_TOKEN:?run make .env, or set it}
    ports: ["127.0.0.1:9090:9090"]
    tmpfs: ["/gvf/secrets:mode=1777"]
    volumes:
      - ./deploy/prometheus:/gvf/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:11.6.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make .env, or set it}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/gvf.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana:/var/lib/grafana

  robot:
    <<: *service
    profiles: [demo]
    build: .
    command: [demo, --url, "http://gvf:8000"]
    environment:
      GVF_TOKEN: ${GVF_TOKEN:?run make .env, or set it}
    cap_drop: [ALL]
    healthcheck: {disable: true}
    depends_on:
      gvf: {condition: service_healthy}

  mosquitto:
    <<: *service
    profiles: [mqtt]
    image: eclipse-mosquitto:2.0
    user: mosquitto
    entrypoint: [sh, /gvf/start.sh, "1883", 0.0.0.0]
    environment:
      GVF_MQTT_PASSWORD: ${GVF_MQTT_PASSWORD:-} # start.sh insists on it, so the other profiles need none.
    ports: ["127.0.0.1:1883:1883"]
    cap_drop: [ALL]
    volumes:
      - ./deploy/mqtt:/gvf:ro

  bridge:
    <<: *service
    profiles: [mqtt]
    build: .
    command: [bridge, mqtt, "mqtt://mosquitto:1883", --spec, /gvf/spec.yaml, --horde, plant, --url, "http://gvf:8000"]
    environment:
      GVF_TOKEN: ${GVF_TOKEN:?run make .env, or set it}
      GVF_MQTT_USERNAME: gvf
      GVF_MQTT_PASSWORD: ${GVF_MQTT_PASSWORD:-}
    cap_drop: [ALL]
    healthcheck: {disable: true}
    volumes:
      - ./deploy/mqtt:/gvf:ro
    depends_on: [gvf, mosquitto]

  scheduler:
    <<: *dask
    entrypoint: [dask, scheduler]
    command: [--interface, eth0, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]

  worker:
    <<: *dask
    entrypoint: [dask, worker, "tcp://scheduler:8786"]
    command:
      [--interface, eth0, --nthreads, "1", --memory-limit, "${GVF_WORKER_MEMORY:-3GiB}", --no-dashboard,
       --dashboard-address, "127.0.0.1:0"]
    deploy: {replicas: "${GVF_WORKERS:-2}"}
    depends_on: [scheduler]

networks:
  store: {internal: true}
  dask: {internal: true}

volumes:
  redis:
  prometheus:
  grafana:
