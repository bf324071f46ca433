# Every setting. Relook's docs/settings.md explains them. Paths count from this folder.
# tagger for flat entities; span for nested ones, relations and sentiment triplets.
task: tagger
# fast distils a small first look, which hands its uncertain regions to a full-size model.
profile: full
seed: 13
# The second look learns from these folds' out-of-fold predictions. [] trains none.
folds: [0, 1]

data:
  # A file, or a list of files. With null, the model is the lists and rules alone.
  train: examples/harbour/train.conll
  dev: examples/harbour/dev.conll
  test: examples/harbour/test.conll
  # Files of plain text, one text a line. For self-training, and for the student.
  unlabelled: []
  # With dev: null, this share of train becomes dev.
  dev_share: 0.1
  train_limit: null
  fraction: 1.0
  seed: null
  encoding: utf-8
  # Set the rest only when a message asks for it.
  format: auto
  offsets: auto
  token_column: null
  tag_column: null
  tag_names: null
  empty_texts: auto
  unchanged_guesses: auto

knowledge:
  files: [examples/harbour/knowledge.csv]
  encoding: utf-8
  format: auto
  # embedded, elasticsearch, opensearch, or web (which sends text out). All but the first need url.
  source: embedded
  url: null
  index: relook
  # Which column is the name, id, type or aliases, where a table's header does not say.
  columns: {}
  # Which of the lists' types mean which label, such as {Chain: Restaurant_Name}.
  labels: {}

names:
  # The first look reads with the listed names marked.
  match: true
  # Also train it with no knowledge, so that the report can say what the knowledge adds.
  control: true

rules:
  # Tables of names or patterns that are always, or never, an entity.
  files: []

encoder:
  name: sentence-transformers/all-MiniLM-L6-v2
  # A commit on the hub. With null, the one that this machine has is used, and recorded.
  revision: null
  layers: null
  window: 256
  # What a token is: words, characters or tokens. auto takes characters for Chinese.
  units: auto

# Only for task: span.
span:
  # Readable wordings of labels, such as {Work_For: works for}.
  prompts: {}
  ask: together
  # Above 0, entities that are less likely than this to head a relation get no pass of their own.
  subject_floor: 0.0
  # A subject's pass is also told where its possible objects are, and their labels.
  mark_objects: false
  max_length: 32
  fuzzy_loss: true
  sigma: 0.5
  step: 0.3
  threshold: 0.3
  loss_weight: 0.01
  loss_sides: both
  fuzzy_attention: true
  heads: 8
  max_span: 30
  ramp: 32
  mask: linear
  attention_sides: left

train:
  epochs: 3
  batch_size: 16
  learning_rate: 1.0e-4
  head_learning_rate: 2.0e-3
  warmup: 0.1
  average: false
  # With data.unlabelled. false leaves that text to the student.
  self_training: true

# Only for profile: fast.
fast:
  layers: 3
  epochs: 4
  learning_rate: 1.0e-4
  # Mention replacements for each training name.
  swaps: 4

# The fold models.
jackknife:
  epochs: 2
  checkpoints: 2

sample:
  # marginal, top_k (with paths) or mc_dropout (with passes).
  sampler: marginal
  threshold: 0.05
  paths: 4
  passes: 8
  overlap: 0.5
  # Whether uncertain regions share a pass: together or separate.
  components: together
  uncertainty: true

retrieve:
  hits: 3

fusion:
  epochs: 1
  knowledge_pieces: 48
  # false turns off look-ups, name matches and linking.
  retrieval: true
  label_embedding: true
  alpha: 0.1
  # Mention replacement: for each training name, this many more texts with another in its place.
  swaps: 2

tune:
  thresholds: [0.02, 0.05, 0.1, 0.2, 0.3]
  blends: [0.3, 0.5, 0.7, 1.0]
  # The reranker.
  scorer: true
  # The share of texts that may be looked up, and the precision to reach, both on dev.
  max_lookup_rate: 1.0
  min_precision: 0.0
  # How far under the base model's dev F1 profile: fast may stay.
  max_f1_loss: 0.005
  # How many tokens on each side of an uncertain region its base model reads again.
  context: 16

package:
  # auto is int8 on a CPU, if dev F1 holds, and bf16 on a GPU. Or fp32, or int8 always.
  precision: auto

tracking:
  # null is MLFLOW_TRACKING_URI, or else mlflow.db in this folder.
  uri: null
  experiment: relook
  # The name in the model registry. null registers nothing.
  model: relook
