# A node on PostgreSQL and Redis. Start from example.env; see docs/deployment.md.
name: spinenode

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local

x-settings: &settings
  SPINENODE_CONFIG: /etc/spinenode/spinenode.toml
  SPINENODE_DATABASE_URL: postgresql://spinenode@postgres:5432/spinenode
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
  SPINENODE_BROKER_URL: redis://redis:6379/0
  SPINENODE_SENDERS: ${SENDERS:?list who may send, in .env}
  SPINENODE_SEND_TO: ${SEND_TO:-}
  SPINENODE_ARCHIVE: ${ARCHIVE:-}

x-node: &node
  <<: *service
  image: spinenode:cpu
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 30s
  environment: *settings
  volumes:
    - data:/var/lib/spinenode
    - ./config:/etc/spinenode:ro
  networks: [default, servers]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile

services:
  receiver:
    <<: *node
    build: *build
    command: [receiver]
    ports: ["0.0.0.0:11112:11112"]  # over IPv6, Docker would hide the sender's address
    depends_on: {}  # it stores while the servers are away

  scheduler:
    <<: *node
    command: [scheduler]

  worker:
    <<: *node
    profiles: [cpu]
    command: [worker, --queue, "lumbar,cervical", --device, cpu]

  gpu-worker:
    <<: *node
    profiles: [gpu]
    image: spinenode:cuda
    build:
      <<: *build
      args: {TORCH: cuda}
    command: [worker, --queue, "lumbar,cervical", --device, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  deliverer:
    <<: *node
    command: [worker, --queue, deliver]

  puller:
    <<: *node
    profiles: [pull]
    command: [worker, --queue, pull]

  web:
    <<: *node
    command: [web]
    environment:
      <<: *settings
      SPINENODE_WEB__BIND: 0.0.0.0
      SPINENODE_WEB__HOSTS: ${WEB_HOSTS:?name the dashboard's hosts in .env}
      SPINENODE_WEB__TLS__CERTIFICATE: /etc/spinenode/web.crt
      SPINENODE_WEB__TLS__KEY: /etc/spinenode/web.key
    ports: ["8080:8080"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import ssl, http.client as http;
          web = http.HTTPSConnection("127.0.0.1:8080", context=ssl._create_unverified_context());
          web.request("GET", "/livez");
          exit(web.getresponse().status != 200)
      start_period: 30s

  postgres:
    <<: *service
    image: postgres:15
    environment:
      POSTGRES_USER: spinenode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [servers]
    shm_size: 256m
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, spinenode]
      interval: 5s
      start_period: 60s

  redis:
    <<: *service
    image: redis:7.0
    # It holds nothing that the scheduler cannot publish again.
    command: [redis-server, --save, "", --appendonly, "no"]
    networks: [servers]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  orthanc:
    <<: *service
    profiles: [orthanc]
    image: orthancteam/orthanc:26.4.2
    environment:
      ORTHANC_JSON: |
        {
          "DicomAet": "ORTHANC",
          "DicomPort": 4242,
          "AuthenticationEnabled": true,
          "RegisteredUsers": {"orthanc": "${ORTHANC_PASSWORD:?set it in .env}"},
          "DicomModalities": {
            "spinenode": {"AET": "SPINENODE", "Host": "receiver", "Port": 11112}
          }
        }
    volumes: [orthanc:/var/lib/orthanc/db]
    ports: ["127.0.0.1:8042:8042", "127.0.0.1:4242:4242"]

networks:
  servers:
    internal: true

volumes:
  data:
  postgres:
  orthanc:
