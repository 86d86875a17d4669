# One model, with the best dev score that we found on Multi30k. It has none of the paper's rows.
label: multi30k-best
pairs: [en-de]
recipe: fast
data:
  dataset: multi30k
bpe:
  vocab_size: 8000
  max_length: 100
model:
  N: 4
  d_model: 128
  d_ff: 384
  h: 4
  dropout: 0.3
  max_positions: 128
train:
  steps: 7500
  batch_tokens: 3200
  lr_scale: 0.7
  weight_decay: 0.2
  precision: auto
decode:
  beam_size: 5
  alpha: 1.4
studies:
  headline: false
  claims: false
  variants: false
  grids: false
  extrapolation: false
  restricted: false
  table1: false
  cost: false
  table4: false
  treebank: sample
big: null
baselines: {}
parser: {}
grids: {}
seeds: {}
ablations: {}
