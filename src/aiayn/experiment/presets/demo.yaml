label: demo
pairs: [en-de, en-fr]
example: null
data:
  dataset: demo-small
  train_limit: null
  eval_limit: null
  accept_sha256: []
  train_files: []
  dev_files: []
  test_files: []
  test_sets: null
  held_out: 1000
  split_seed: 1
  encoding: null
  columns: []
  delimiter: null
  quotes: null
  check_alignment: true
bpe:
  vocab_size: 600
  sample_pairs: 1000000
  max_length: 100
model:
  architecture: transformer
  N: 3
  d_model: 64
  d_ff: 128
  d_hidden: null
  h: 8
  d_k: null
  d_v: null
  dropout: 0.1
  attention_dropout: 0.0
  norm: post
  activation: relu
  attention: scaled_dot
  positions: sinusoidal
  max_positions: 128
  window: null
train:
  seed: 1
  steps: 200
  batch_tokens: 200
  micro_batch_tokens: 5000
  warmup_steps: 100
  lr_scale: 0.28
  cooldown_steps: 0
  clip_norm: null
  adam_beta1: 0.9
  adam_beta2: 0.98
  adam_epsilon: 1e-09
  label_smoothing: 0.1
  precision: fp32
  validate_every: 40
  checkpoint_every: null
  keep_checkpoints: 5
  patience: null
  init_from: null
average:
  last_checkpoints: 5
decode:
  beam_size: 4
  alpha: 0.6
  extra_length: 50
studies:
  headline: true
  claims: true
  variants: false
  grids: true
  extrapolation: true
  restricted: true
  table1: true
  cost: true
  table4: true
  margin: 0.5
  short_length: 8
  bucket_size: 200
  layer_width: 256
  assumed_gflops: 60
  treebank: demo
  treebank_folder: null
big:
  d_model: x2
  d_ff: x2
  h: x2
  d_k: x1
  d_v: x1
  dropout: 0.1
  steps: 200
baselines:
  recurrent: {architecture: recurrent, d_hidden: 72, clip_norm: 1.0, lr_scale: x2}
  convolutional: {architecture: convolutional, N: 4, clip_norm: 1.0, lr_scale: x2}
overrides: {}
short: {}
parser: {vocab_size: 500, N: 2, steps: 400, batch_tokens: 400, lr_scale: 0.5}
