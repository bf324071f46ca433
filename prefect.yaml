# `relook flow deploy` applies this, with the schedule that it is given.
name: relook

# Flows are loaded from the worker's own Relook. `relook flow worker` sets the variable.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $RELOOK_FLOWS_HOME }}"

# The crash automation watches runs with the tag `relook`.
deployments:
  - name: scheduled
    entrypoint: flows/pipeline.py:pipeline
    work_pool: {name: control}
    tags: [relook]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    schedules: [{cron: "0 2 * * *", timezone: UTC}]

  - name: grid
    entrypoint: flows/sweep.py:sweep
    work_pool: {name: control}
    tags: [relook]
    concurrency_limit: 1

  - name: gpu
    entrypoint: flows/stage.py:stage
    work_pool: {name: gpu}
    tags: [relook]
