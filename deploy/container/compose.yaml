# PostgreSQL, a collector, and an agent for this host. docs/deployment.md has the first start.
name: fleetprof

services:
  database:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fleetprof
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?put DATABASE_PASSWORD into .env}
    healthcheck:
      # Over TCP, which the server opens only once it is set up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fleetprof]
      interval: 2s
      retries: 60
    volumes:
      - database:/var/lib/postgresql/data

  collector:
    image: fleetprof-collector
    build: {context: ../.., dockerfile: deploy/container/Containerfile, target: collector}
    restart: unless-stopped
    stop_grace_period: 45s
    depends_on:
      database: {condition: service_healthy}
    environment:
      PGHOST: database
      PGPASSWORD: ${DATABASE_PASSWORD}
    ports:
      # For other hosts to join, set PUBLISH_ON to an address of this one.
      - ${PUBLISH_ON:-127.0.0.1}:7470-7471:7470-7471
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    volumes:
      - artefacts:/var/lib/fleetprof

  agent:
    image: fleetprof-agent
    build: {context: ../.., dockerfile: deploy/container/Containerfile, target: agent}
    restart: unless-stopped
    depends_on: [collector]
    command: [--url=https://collector:7470]
    environment:
      FLEETPROF_JOIN_TOKEN: ${JOIN_TOKEN:-}
    pid: host
    uts: host
    cgroup: host
    # deploy/systemd/fleetprof-agent.service.in says what each is for.
    cap_drop: [ALL]
    cap_add:
      - SYS_PTRACE
      - DAC_OVERRIDE
      - PERFMON
      - IPC_LOCK
      - SYS_NICE
      - SYSLOG
      - CHECKPOINT_RESTORE
      - SETUID
      - SETGID
      - KILL
      - SYS_ADMIN
    # The default profiles keep a container from reading any process outside it.
    security_opt: [no-new-privileges:true, apparmor:unconfined, label:disable]
    volumes:
      - agent:/var/lib/fleetprof-agent

volumes:
  database:
  artefacts:
  agent:
