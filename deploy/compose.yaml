# A watcher and a gateway. RUNNER_REPOSITORY names the repository, and RUNNER_SECRETS a folder outside it.
name: runner

x-runner: &runner
  image: runner:0.1.0
  build: {context: .., dockerfile: deploy/Containerfile}
  environment: &environment
    RUNNER_REPOSITORY: ${RUNNER_REPOSITORY:?the address of the repository with your specs}
  restart: unless-stopped
  read_only: true
  tmpfs: ["/tmp:exec,mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: {core: 0}

services:
  watcher:
    <<: *runner
    command: [reconcile, --watch]
    env_file: [{path: "${RUNNER_SECRETS:?the folder of watcher.env and gateway.env}/watcher.env", format: raw}]
    volumes: ["watcher:/home/runner"]
    stop_grace_period: 660s # the longest `timeout` of a Tool, and a minute
    healthcheck:
      test: [CMD-SHELL, "find /tmp/pulse -mmin -1 | grep -q ."]
      start_period: 5m

  gateway:
    <<: *runner
    command: [serve, --no-link, --host, 0.0.0.0]
    env_file: [{path: "${RUNNER_SECRETS}/gateway.env", format: raw}]
    environment:
      <<: *environment
      RUNNER_GATEWAY_KEY: # from your shell, since it has several lines
    volumes: ["gateway:/home/runner"]
    ports: ["127.0.0.1:8420:8420"]
    stop_grace_period: 60s
    healthcheck:
      # One string, since podman splits the words of a CMD at their spaces.
      test: python3 -c "import urllib.request as web; web.urlopen('http://127.0.0.1:8420/ready')"
      start_period: 5m

volumes:
  watcher:
  gateway:
