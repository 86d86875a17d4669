# Budgets, seeds and comparisons were fixed before any test score, and must stay. See docs/choices.md.
label: europarl
pairs: [en-fr]
data:
  dataset: europarl
bpe:
  vocab_size: 4000
  max_length: 100
model:
  N: 3
  d_model: 192
  max_positions: 256
train:
  init_scale: 0.5
  steps: 10800
  batch_tokens: 2000
  warmup_steps: 1500
  lr_scale: 0.85
  precision: auto
  validate_every: 1080
  checkpoint_every: 216
studies:
  scaling: true
  since_2017: true
  variants: false
  grids: false
  extrapolation: false
  restricted: false
  table1: false
  cost: false
  table4: false
  treebank: sample
big: {lr_scale: 0.7}
baselines:
  recurrent: {architecture: recurrent, N: 2, d_hidden: 344, clip_norm: 1.0, warmup_steps: 600, lr_scale: 0.5}
  convolutional: {architecture: convolutional, d_model: 240, clip_norm: 1.0, warmup_steps: 300, lr_scale: 0.5}
parser: {}
grids: {}
seeds:
  recurrent_seed102: {row: recurrent, pair: first, seed: 102, study: headline}
  convolutional_seed102: {row: convolutional, pair: first, seed: 102, study: headline}
  heads_1_seed102: {row: heads_1, pair: first, seed: 102, study: claims}
  heads_32_seed102: {row: heads_32, pair: first, seed: 102, study: claims}
  dropout_none_seed102: {row: dropout_none, pair: first, seed: 102, study: claims}
  smoothing_none_seed102: {row: smoothing_none, pair: first, seed: 102, study: claims}
  learned_positions_seed102: {row: learned_positions, pair: first, seed: 102, study: claims}
ablations:
  paper_small: {study: scaling, group: paper, d_model: 128, h: 4, steps: x0.45}
  paper_middle: {study: scaling, group: paper}
  paper_large: {study: scaling, group: paper, d_model: 224, h: 7, batch_tokens: x1.5}
  lstm_paper_small: {study: scaling, group: paper, architecture: recurrent, clip_norm: 1.0, d_model: 128, N: 2, d_hidden: 232, steps: x0.45, warmup_steps: 600, lr_scale: 0.5}
  lstm_paper_middle: {study: scaling, group: paper, architecture: recurrent, clip_norm: 1.0, N: 2, d_hidden: 344, warmup_steps: 600, lr_scale: 0.5}
  lstm_paper_large: {study: scaling, group: paper, architecture: recurrent, clip_norm: 1.0, d_model: 224, N: 2, d_hidden: 408, batch_tokens: x1.5, warmup_steps: 600, lr_scale: 0.5}
  fast_small: {study: scaling, group: fast, recipe: fast, dropout: 0.0, d_model: 128, h: 4, steps: x0.45, lr_scale: 0.7}
  fast_middle: {study: scaling, group: fast, recipe: fast, dropout: 0.0, lr_scale: 0.7}
  fast_large: {study: scaling, group: fast, recipe: fast, dropout: 0.0, d_model: 224, h: 7, batch_tokens: x1.5, lr_scale: 0.7}
  lstm_fast_small: {study: scaling, group: fast, recipe: fast, dropout: 0.0, architecture: recurrent, clip_norm: 1.0, d_model: 128, N: 2, d_hidden: 232, steps: x0.45, lr_scale: 0.35}
  lstm_fast_middle: {study: scaling, group: fast, recipe: fast, dropout: 0.0, architecture: recurrent, clip_norm: 1.0, N: 2, d_hidden: 344, lr_scale: 0.35}
  lstm_fast_large: {study: scaling, group: fast, recipe: fast, dropout: 0.0, architecture: recurrent, clip_norm: 1.0, d_model: 224, N: 2, d_hidden: 408, batch_tokens: x1.5, lr_scale: 0.35}
  no_dropout: {study: since_2017, dropout: 0.0}
  rotary: {study: since_2017, dropout: 0.0, positions: rotary}
  pre_norm: {study: since_2017, dropout: 0.0, positions: rotary, norm: pre}
  swiglu: {study: since_2017, dropout: 0.0, positions: rotary, norm: pre, activation: swiglu}
  linear_decay: {study: since_2017, dropout: 0.0, positions: rotary, norm: pre, activation: swiglu, schedule: linear}
  muon: {study: since_2017, dropout: 0.0, positions: rotary, norm: pre, activation: swiglu, schedule: linear, optimizer: muon, adam_lr_scale: 2.0, muon_iterations: 3}
  weight_decay: {study: since_2017, dropout: 0.0, positions: rotary, norm: pre, activation: swiglu, schedule: linear, optimizer: muon, adam_lr_scale: 2.0, muon_iterations: 3, weight_decay: 0.1}
  short_warmup: {study: since_2017, dropout: 0.0, recipe: fast, lr_scale: 0.7}
tuned:
  base-en-fr: {keys: [lr_scale], best: '8e955601', trials: [55f7b342, '8e955601', 90ceeb50]}
  convolutional-en-fr: {keys: [lr_scale], best: fbdbfc31, trials: [fbdbfc31, d3122fee, 2d8bce25]}
  fast_small-en-fr: {keys: [lr_scale], best: d39f62da, trials: [7ebdac45, d39f62da, ccde8d19]}
  lstm_fast_small-en-fr: {keys: [lr_scale], best: '8e5572a1', trials: [f0e78c57, '8e5572a1', f6ca3c60]}
  recurrent-en-fr: {keys: [lr_scale], best: 20974d0c, trials: [20974d0c, 5e5d21e6, acbc70c1]}
