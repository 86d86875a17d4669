label: multi30k
data:
  dataset: multi30k
bpe:
  vocab_size: 4000
  max_length: 100
model:
  N: 3
  d_model: 128
  max_positions: 128
train:
  steps: 7000
  batch_tokens: 1000
  warmup_steps: 600
  lr_scale: 0.8
  precision: auto
  validate_every: 350
  checkpoint_every: 200
studies:
  short_length: 16
  bucket_size: 300
  assumed_gflops: 100
  treebank: sample
big:
  dropout: 0.3
  steps: 8000
  batch_tokens: 1500
  warmup_steps: 800
  lr_scale: 0.7
  checkpoint_every: 200
baselines:
  recurrent: {architecture: recurrent, d_hidden: 176, clip_norm: 1.0}
  convolutional: {architecture: convolutional, N: 5, clip_norm: 1.0}
short: {steps: 2200, checkpoint_every: 50, keep_checkpoints: 1, last_checkpoints: 1}
parser: {N: 2, h: 4, dropout: 0.15, vocab_size: 2000, max_length: 400, max_positions: 1024, steps: 10000, cooldown_steps: 7000, lr_scale: 1.0, keep_checkpoints: 1, last_checkpoints: 1, beam_size: 8, alpha: 1.0}
seeds:
  recurrent_seed102: {row: recurrent, pair: first, seed: 102, study: headline}
  convolutional_seed102: {row: convolutional, pair: first, seed: 102, study: headline}
  heads_1_seed102: {row: heads_1, pair: first, seed: 102, study: claims}
  heads_32_seed102: {row: heads_32, pair: first, seed: 102, study: claims}
  key_quarter_seed102: {row: key_quarter, pair: first, seed: 102, study: claims}
  key_half_seed102: {row: key_half, pair: first, seed: 102, study: claims}
  dropout_none_seed102: {row: dropout_none, pair: first, seed: 102, study: claims}
  smoothing_none_seed102: {row: smoothing_none, pair: first, seed: 102, study: claims}
  learned_positions_seed102: {row: learned_positions, pair: first, seed: 102, study: claims}
ablations:
  attention_additive: {study: variants, attention: additive}
  positions_none: {study: variants, positions: none}
  norm_pre: {study: variants, norm: pre}
  positions_rotary: {study: variants, positions: rotary}
  activation_swiglu: {study: variants, activation: swiglu}
  attention_linear: {study: variants, attention: linear}
  heads_1_dot: {study: variants, h: x1/8, d_k: x8, d_v: x8, attention: dot}
