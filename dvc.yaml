# The pipeline. `relook stage NAME` runs Relook's stages/NAME.py.
# artifacts/plan/NAME.json holds digests of the library code and the users' files behind a stage.
vars:
  - workspace_format: 1

stages:
  plan:
    cmd: relook stage plan
    always_changed: true
    outs:
      - artifacts/plan: {cache: false, persist: true}
      - artifacts/logs/plan.json: {cache: false}

  # DVC deletes a stage's outputs before it runs. `persist` keeps them if a file is refused.
  prepare:
    cmd: relook stage prepare
    deps: [artifacts/plan/prepare.json]
    params: [seed, folds, data]
    outs:
      - artifacts/corpus: {persist: true}
      - artifacts/logs/prepare.json: {persist: true}

  train_base:
    cmd: relook stage train_base
    deps: [artifacts/plan/train_base.json, artifacts/corpus/train.jsonl, artifacts/corpus/dev.jsonl]
    params: [task, seed, encoder, train]
    outs: [artifacts/base, artifacts/logs/train_base.json]

  train_fold:
    foreach: ${folds}
    do:
      cmd: relook stage train_fold ${item}
      deps: [artifacts/plan/train_fold.json, artifacts/corpus/train.jsonl, artifacts/corpus/dev.jsonl,
             artifacts/corpus/folds.json]
      params: [task, seed, encoder, train, jackknife]
      outs: ["artifacts/folds/${item}", "artifacts/logs/train_fold-${item}.json"]
