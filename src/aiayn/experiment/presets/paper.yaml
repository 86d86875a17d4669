label: paper
pairs: [en-de, en-fr]
example: null
data:
  dataset: wmt14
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
  vocab_size: 37000
  sample_pairs: 1000000
  max_length: 250
model:
  architecture: transformer
  N: 6
  d_model: 512
  d_ff: null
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
  max_positions: 1024
  window: null
train:
  seed: 1
  steps: 100000
  batch_tokens: 25000
  micro_batch_tokens: null
  warmup_steps: 4000
  lr_scale: 1.0
  cooldown_steps: 0
  clip_norm: null
  adam_beta1: 0.9
  adam_beta2: 0.98
  adam_epsilon: 1e-09
  label_smoothing: 0.1
  precision: auto
  validate_every: 1500
  checkpoint_every: 1500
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
  short_length: 30
  bucket_size: 1000
  layer_width: 512
  assumed_gflops: 9500
  treebank: wsj
  treebank_folder: null
big:
  d_model: x2
  d_ff: x2
  h: x2
  d_k: x1
  d_v: x1
  dropout: 0.3
  steps: 300000
  checkpoint_every: 600
  keep_checkpoints: 20
  last_checkpoints: 20
baselines:
  recurrent: {architecture: recurrent, d_hidden: 640, clip_norm: 1.0}
  convolutional: {architecture: convolutional, N: 11, clip_norm: 1.0}
overrides: {en-fr: {vocab_size: 32000}, big-en-fr: {dropout: 0.1}}
short: {}
parser: {N: 4, d_model: 1024, vocab_size: 16000, max_length: 500, steps: 20000, beam_size: 21, alpha: 0.3, extra_length: 300}
