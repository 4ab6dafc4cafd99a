# A broker, a campaign and three simulated reactors:
#   export LABLOOP_AMQP_PASSWORD=$(openssl rand -hex 16) && docker compose -f docker/compose.yaml up --build
# This is a dry run, and its study takes no real results. Real reactors need a `lab` and a --state of their own.
name: labloop

x-labloop: &labloop
  build: { context: .., dockerfile: docker/Dockerfile }
  environment:
    LABLOOP_AMQP_URL: "amqp://labloop:${LABLOOP_AMQP_PASSWORD:?choose a password of letters and digits}@broker"
  depends_on: [broker]
  # Unlike `on-failure`, this also holds after a reboot.
  restart: unless-stopped
  init: true

services:
  broker:
    image: rabbitmq:4
    hostname: broker
    environment:
      RABBITMQ_DEFAULT_USER: labloop
      RABBITMQ_DEFAULT_PASS: "${LABLOOP_AMQP_PASSWORD:?choose a password of letters and digits}"
    volumes: ["broker:/var/lib/rabbitmq"]
    restart: unless-stopped

  campaign:
    <<: *labloop
    # With a fixed name, a new container takes over the study's lease at once.
    hostname: campaign
    entrypoint: ["labloop-then-idle"]
    command: ["run", "/config/campaign.toml", "--state", "/data/campaign.labloop", "--no-ui"]
    volumes: ["study:/data", "./campaign.toml:/config/campaign.toml:ro"]

  reactor-1:
    <<: *labloop
    command: ["worker", "--lab", "demo", "--name", "reactor-1", "--spool", "/data/spool", "--simulator", "suzuki"]
    volumes: ["spool-1:/data"]

  reactor-2:
    <<: *labloop
    command: ["worker", "--lab", "demo", "--name", "reactor-2", "--spool", "/data/spool", "--simulator", "suzuki"]
    volumes: ["spool-2:/data"]

  reactor-3:
    <<: *labloop
    command: ["worker", "--lab", "demo", "--name", "reactor-3", "--spool", "/data/spool", "--simulator", "suzuki"]
    volumes: ["spool-3:/data"]

volumes: { broker: {}, study: {}, spool-1: {}, spool-2: {}, spool-3: {} }
