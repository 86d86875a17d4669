label: demo
data:
  dataset: demo-small
bpe:
  vocab_size: 600
  max_length: 100
model:
  N: 3
  d_model: 64
  d_ff: 128
  max_positions: 128
train:
  steps: 200
  batch_tokens: 200
  warmup_steps: 100
  lr_scale: 0.28
  validate_every: 40
studies:
  variants: false
  short_length: 8
  layer_width: 256
  assumed_gflops: 60
  treebank: demo
big:
  dropout: 0.1
  steps: 200
baselines:
  recurrent: {architecture: recurrent, d_hidden: 72, clip_norm: 1.0, lr_scale: x2}
  convolutional: {architecture: convolutional, N: 4, clip_norm: 1.0, lr_scale: x2}
parser: {vocab_size: 500, N: 2, steps: 400, lr_scale: 0.5, batch_tokens: 400}
