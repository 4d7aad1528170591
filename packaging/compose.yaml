# One daemon. docs/guides/deploying.md has the first steps, and the reason for each security option.
name: pinard

services:
  pinard:
    image: pinard
    build:
      context: ..
      dockerfile: packaging/Containerfile
    restart: unless-stopped
    # The daemon ends its tasks first.
    stop_grace_period: 1m
    volumes:
      # The vignoble, credentials.yaml and the `env` file with the secrets.
      - home:/home/pinard
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # Bubblewrap makes a user namespace for each command, and mounts folders and a new /proc in it.
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    # With `dashboard: {listen: "0.0.0.0:8080"}` and `webhooks: {listen: "0.0.0.0:8081"}` in vignes.yaml:
    # ports: ["127.0.0.1:8080:8080", "8081:8081"]

volumes:
  home:
