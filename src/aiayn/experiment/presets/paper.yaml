label: paper
data:
  dataset: wmt14
train:
  micro_batch_tokens: null
  precision: auto
  validate_every: 1500
  checkpoint_every: 1500
studies:
  variants: false
  bucket_size: 1000
big:
  dropout: 0.3
  steps: 300000
  checkpoint_every: 600
  keep_checkpoints: 20
  last_checkpoints: 20
baselines:
  recurrent: {architecture: recurrent, d_hidden: 640, clip_norm: 1.0}
  convolutional: {architecture: convolutional, N: 11, clip_norm: 1.0}
overrides: {en-fr: {vocab_size: 32000}, big-en-fr: {dropout: 0.1}}
parser: {N: 4, d_model: 1024, vocab_size: 16000, max_length: 500, steps: 20000, beam_size: 21, alpha: 0.3, extra_length: 300}
