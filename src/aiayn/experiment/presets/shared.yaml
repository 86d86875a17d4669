# What every preset starts from. The paper's rows are relative to the base model, and so fit each.
pairs: [en-de, en-fr]
example: null
recipe: paper
options: {}
big: {d_model: x2, d_ff: x2, h: x2, d_k: x1, d_v: x1}
overrides: {}
short: {}
grids:
  width_dropout: {cross: [d_model, dropout], rows: [[base, dropout_none], [width_half, width_half_dropout_none]]}
  heads_d_k: {cross: [h, d_k], rows: [[base, key_half], [heads_16_key_same, heads_16]]}
seeds:
  base_seed102: {row: base, pair: first, seed: 102, study: claims}
  base_seed103: {row: base, pair: first, seed: 103, study: claims}
  layers_third_seed102: {row: layers_third, pair: first, seed: 102, study: claims}
  layers_third_seed103: {row: layers_third, pair: first, seed: 103, study: claims}
ablations:
  heads_1: {group: A, h: x1/8, d_k: x8, d_v: x8}
  heads_4: {group: A, h: x1/2, d_k: x2, d_v: x2}
  heads_16: {group: A, h: x2, d_k: x1/2, d_v: x1/2}
  heads_32: {group: A, h: x4, d_k: x1/4, d_v: x1/4}
  key_quarter: {group: B, d_k: x1/4}
  key_half: {group: B, d_k: x1/2}
  layers_third: {group: C, N: x1/3}
  layers_two_thirds: {group: C, N: x2/3}
  layers_four_thirds: {group: C, N: x4/3}
  width_half: {group: C, d_model: x1/2, d_k: x1/2, d_v: x1/2, d_ff: x1}
  width_double: {group: C, d_model: x2, d_k: x2, d_v: x2, d_ff: x1}
  ff_half: {group: C, d_ff: x1/2}
  ff_double: {group: C, d_ff: x2}
  dropout_none: {group: D, dropout: 0.0}
  dropout_double: {group: D, dropout: x2}
  smoothing_none: {group: D, label_smoothing: 0.0}
  smoothing_double: {group: D, label_smoothing: x2}
  learned_positions: {group: E, positions: learned}
  width_half_dropout_none: {study: grids, d_model: x1/2, d_k: x1/2, d_v: x1/2, d_ff: x1, dropout: 0.0}
  heads_16_key_same: {study: grids, h: x2, d_k: x1, d_v: x1/2}
  window_4: {study: restricted, window: 4}
