# A scheduler, two workers and a rebuild of DATA/altgrid.toml into DATA/out. From the checkout:
#
#   export DATA=/path/to/inputs OWNER="$(id -u):$(id -g)"
#   docker compose -f deploy/compose.yaml build
#   docker compose -f deploy/compose.yaml run --rm rebuild
#   docker compose -f deploy/compose.yaml down
#
# Only the dashboard is published, at http://127.0.0.1:8787.
name: altgrid

x-member: &member
  image: altgrid:local
  pull_policy: never
  init: true
  user: ${OWNER:-1000:1000}
  volumes: ["${DATA:?name the folder with the run file and inputs}:/data"]

services:
  scheduler:
    <<: *member
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [dask, scheduler, --port, "8786", --dashboard-address, ":8787"]
    ports: ["127.0.0.1:8787:8787"]

  worker:
    <<: *member
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    depends_on: [scheduler]
    restart: on-failure
    deploy:
      replicas: 2
      resources: { limits: { memory: 2G } }

  rebuild:
    <<: *member
    command: [/pipelines/rebuild.sh, altgrid.toml, out, --scheduler, "tcp://scheduler:8786"]
    depends_on: [worker]
    profiles: [rebuild]
