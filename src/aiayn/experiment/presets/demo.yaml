label: demo
data:
  dataset: demo-tiny
bpe:
  vocab_size: 520
  max_length: 100
model:
  N: 3
  d_model: 64
  d_ff: 64
  dropout: 0.02
  max_positions: 128
train:
  steps: 350
  batch_tokens: 120
  warmup_steps: 90
  lr_scale: 0.34
  validate_every: 70
  checkpoint_every: 18
studies:
  variants: false
  short_length: 7
  layer_width: 256
  assumed_gflops: 60
  treebank: demo
big:
  dropout: 0.02
  steps: 350
baselines:
  recurrent: {architecture: recurrent, d_hidden: 64, clip_norm: 1.0, lr_scale: x2}
  convolutional: {architecture: convolutional, N: 3, clip_norm: 1.0, lr_scale: x2}
parser: {vocab_size: 500, N: 2, steps: 300, lr_scale: 0.5, batch_tokens: 400}
