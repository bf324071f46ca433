# The pipeline. `relook stage NAME` runs Relook's stages/NAME.py.
# artifacts/plan/NAME.json holds a stage's settings, and digests of its code and the users' files.
# `meta.settings` are settings that only the plan watches, since params.yaml may leave them out.
# Under Prefect, a stage with `pool: gpu` runs on a GPU worker.
# With `data.train: null`, a stage that `learns` only leaves a note in place of its output.
vars:
  - workspace_format: 3

stages:
  plan:
    cmd: relook stage plan
    always_changed: true
    outs:
      - artifacts/plan: {cache: false, persist: true}
      - artifacts/logs/plan.json: {cache: false}

  # DVC deletes a stage's outputs before it runs. `persist` keeps them if the stage fails.
  prepare:
    cmd: relook stage prepare
    meta:
      settings: [knowledge.labels]
    deps: [artifacts/plan/prepare.json]
    params: [task, seed, folds, data, span]
    outs:
      - artifacts/corpus: {persist: true}
      - artifacts/logs/prepare.json: {persist: true}

  index:
    cmd: relook stage index
    meta:
      settings: [knowledge.files, knowledge.format, knowledge.encoding, knowledge.columns,
                 knowledge.source, knowledge.url, knowledge.index]
    deps: [artifacts/plan/index.json]
    outs:
      - artifacts/index: {persist: true}
      - artifacts/logs/index.json: {persist: true}

  match:
    cmd: relook stage match
    meta:
      settings: [encoder.units, fusion.retrieval, fast.swaps]
    deps: [artifacts/plan/match.json, artifacts/corpus, artifacts/index]
    params: [task, profile, seed, names]
    outs: [artifacts/matches, artifacts/logs/match.json]

  train_base:
    cmd: relook stage train_base
    meta: {learns: true, pool: gpu}
    deps: [artifacts/plan/train_base.json, artifacts/corpus/train.jsonl, artifacts/corpus/dev.jsonl,
           artifacts/corpus/unlabelled.json, artifacts/matches/train.npy, artifacts/matches/dev.npy,
           artifacts/matches/unlabelled.npy]
    params: [task, seed, encoder, span, train]
    outs: [artifacts/base, artifacts/logs/train_base.json]

  train_control:
    cmd: relook stage train_control
    meta: {learns: true, pool: gpu}
    deps: [artifacts/plan/train_control.json, artifacts/corpus/train.jsonl, artifacts/corpus/dev.jsonl,
           artifacts/corpus/unlabelled.json, artifacts/matches/control.json]
    params: [task, seed, encoder, span, train]
    outs: [artifacts/control, artifacts/logs/train_control.json]

  distil:
    cmd: relook stage distil
    meta: {learns: true, pool: gpu}
    deps: [artifacts/plan/distil.json, artifacts/corpus/train.jsonl, artifacts/corpus/dev.jsonl,
           artifacts/matches, artifacts/base]
    params: [task, profile, seed, encoder, span, train, fast]
    outs: [artifacts/student, artifacts/logs/distil.json]

  train_fold:
    foreach: ${folds}
    do:
      cmd: relook stage train_fold ${item}
      meta: {learns: true, pool: gpu}
      deps: [artifacts/plan/train_fold.json, artifacts/corpus/train.jsonl, artifacts/corpus/dev.jsonl,
             artifacts/corpus/folds.json, artifacts/matches/train.npy, artifacts/matches/dev.npy]
      params: [task, seed, encoder, span, train, jackknife]
      outs: ["artifacts/folds/${item}", "artifacts/logs/train_fold-${item}.json"]

  sample:
    foreach: ${folds}
    do:
      cmd: relook stage sample ${item}
      meta: {learns: true, pool: gpu}
      deps: [artifacts/plan/sample.json, artifacts/corpus/train.jsonl, "artifacts/folds/${item}",
             artifacts/matches/train.npy]
      params: [sample]
      outs: ["artifacts/samples/${item}", "artifacts/logs/sample-${item}.json"]

  retrieve:
    cmd: relook stage retrieve
    meta: {learns: true}
    deps: [artifacts/plan/retrieve.json, artifacts/index, artifacts/samples]
    params: [folds, retrieve]
    outs: [artifacts/retrieved.jsonl, artifacts/logs/retrieve.json]

  train_fusion:
    cmd: relook stage train_fusion
    meta: {learns: true, pool: gpu}
    deps: [artifacts/plan/train_fusion.json, artifacts/corpus/train.jsonl, artifacts/corpus/dev.jsonl,
           artifacts/index, artifacts/base, artifacts/retrieved.jsonl, artifacts/matches/train.npy,
           artifacts/matches/prior.json]
    params: [task, seed, encoder, span, train, sample, retrieve, fusion]
    outs: [artifacts/fusion, artifacts/logs/train_fusion.json]

  tune:
    cmd: relook stage tune
    meta: {learns: true, pool: gpu, settings: [knowledge.labels]}
    deps: [artifacts/plan/tune.json, artifacts/corpus/dev.jsonl, artifacts/index, artifacts/base,
           artifacts/student, artifacts/samples, artifacts/fusion, artifacts/matches/prior.json]
    params: [task, profile, sample, retrieve, fusion, tune]
    outs: [artifacts/tuning.json, artifacts/logs/tune.json]

  package:
    cmd: relook stage package
    meta:
      settings: [knowledge.labels, knowledge.encoding]
    deps: [artifacts/plan/package.json, artifacts/corpus/train.jsonl, artifacts/corpus/dev.jsonl,
           artifacts/index, artifacts/base, artifacts/student, artifacts/fusion, artifacts/tuning.json,
           artifacts/matches/prior.json]
    params: [task, profile, rules, sample, retrieve, fusion, tune, package]
    outs:
      - artifacts/model: {persist: true}
      - artifacts/logs/package.json: {persist: true}

  evaluate:
    cmd: relook stage evaluate
    meta: {pool: gpu}
    deps: [artifacts/plan/evaluate.json, artifacts/corpus/dev.jsonl, artifacts/corpus/test.jsonl,
           artifacts/model, artifacts/base, artifacts/student, artifacts/control]
    params: [profile]
    outs: [artifacts/details.json, reports/metrics.json, artifacts/logs/evaluate.json]
    metrics: [reports/headline.json]

  report:
    cmd: relook stage report
    always_changed: true
    deps: [reports/metrics.json, artifacts/details.json, artifacts/tuning.json]
    outs: [reports/plots, reports/report.html, reports/run.json]

plots:
  - reports/plots/lookups.json: {x: lookup_rate, y: f1, template: reports/plots/lines.json}
  - reports/plots/precision.json: {x: recall, y: precision, template: reports/plots/lines.json}
  - reports/plots/reliability.json: {x: score, y: precision, template: reports/plots/lines.json}
  - reports/plots/dev_f1.json: {x: epoch, y: dev_f1, template: reports/plots/lines.json}
  - reports/plots/loss.json: {x: epoch, y: loss, template: reports/plots/lines.json}
