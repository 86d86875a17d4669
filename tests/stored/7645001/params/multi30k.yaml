# Every setting of the pipeline; docs/settings.md explains each one.
# `aiayn preset NAME` replaces the values and keeps the comments.

label: multi30k                 # the report goes to reports/<label>/
pairs: [en-de, en-fr]           # Table 2 has all of them, and Table 3 the first
example: null                   # the sentence of the report's attention figure; null: ours

data:
  dataset: multi30k             # demo, multi30k, wmt14, or files for your own text
  train_limit: null             # use only the first so many training pairs
  eval_limit: null              # the same for the dev and test sets
  accept_sha256: []             # hashes to accept for downloads that differ from our records
  train_files: []               # your own text (docs/corpora.md): tables, or aligned files two by two
  dev_files: []                 # none: held out of the training text
  test_files: []
  held_out: 1000                # pairs in a held-out set, and at most a tenth of the text
  split_seed: 1
  encoding: null                # these four are detected; an error says when one is needed
  columns: []
  delimiter: null
  quotes: null

bpe:
  vocab_size: 4000              # pieces, shared by both languages of a pair
  sample_pairs: 1000000         # learn them from at most so many pairs
  max_length: 100               # drop training pairs with more pieces on a side

model:                          # the base model
  N: 3                          # layers in each stack
  d_model: 128
  d_ff: null                    # null: 4 * d_model
  h: 8                          # attention heads
  d_k: null                     # null: d_model / h
  d_v: null                     # null: d_model / h
  dropout: 0.1
  attention_dropout: 0.0
  positions: sinusoidal         # or learned
  max_positions: 128            # rows of the learned table; longer inputs are split
  window: null                  # self-attention reaches so far to either side; null: no limit

train:
  seed: 1
  steps: 3000
  batch_tokens: 1000            # on each side, in one update
  micro_batch_tokens: 5000      # larger batches are accumulated from parts this size
  warmup_steps: 600
  lr_scale: 0.8                 # multiplies the paper's learning rate
  adam_beta1: 0.9
  adam_beta2: 0.98
  adam_epsilon: 1e-09
  label_smoothing: 0.1
  precision: bf16               # fp32, bf16, or on a GPU fp16
  validate_every: null          # steps between dev perplexities; null: steps / 10
  checkpoint_every: 50          # null: steps / 25
  keep_checkpoints: 5

average:
  last_checkpoints: 5           # at most train.keep_checkpoints

decode:
  beam_size: 4
  alpha: 0.6                    # length penalty
  extra_length: 50              # an output has at most its input's pieces plus these

studies:                        # beyond Tables 2 and 3 (docs/studies.md); false switches one off
  claims: true                  # verdicts on the paper's six claims
  grids: true                   # two settings crossed
  extrapolation: true           # to longer sentences than were trained on
  restricted: true              # attention within a window
  table1: true                  # time and memory of four kinds of layer
  cost: true                    # counted and estimated FLOPs
  table4: true                  # parsing
  margin: 0.5                   # claims: sacreBLEU scores this close count as equal
  short_length: 16              # extrapolation: train on pairs of at most so many pieces
  bucket_size: 300              # extrapolation: sentences for each range of lengths
  layer_width: 512              # table1: d_model
  assumed_gflops: 350           # cost: the rate of one GPU, or of one CPU thread
  treebank: sample              # table4: demo, sample (of the Penn Treebank), or wsj
  treebank_folder: null         # table4: your licensed copy, for wsj

# Below, a key is any of those above without its section, and "x1/3" means a third of the base's.

big:                            # how the big model differs from the base
  d_model: x2
  d_ff: x2
  h: x2
  d_k: x1
  d_v: x1
  dropout: 0.2
  steps: 4000
  batch_tokens: 1500
  warmup_steps: 800
  lr_scale: 0.7
  checkpoint_every: 100

# Exceptions for one pair or one big run, as in {en-fr: {vocab_size: 32000}, big-en-fr: {dropout: 0.1}}
overrides: {}

# How the two models of the study of extrapolation, and the parser of Table 4, differ from the base
short:
  steps: 1000
parser: {vocab_size: 6000, N: 2, max_length: 250, max_positions: 1024, steps: 4000, alpha: 1.0, extra_length: 300}

# Rows from below, laid out by two settings. `aiayn grid N=2,4 dropout=0,0.2` adds one, with its runs.
grids:
  width_dropout: {cross: [d_model, dropout], rows: [[base, dropout_none], [width_half, width_half_dropout_none]]}
  heads_d_k: {cross: [h, d_k], rows: [[base, key_half], [heads_16_key_same, heads_16]]}

# Table 3, besides base and big. Each entry is one run. Add a row, or one more seed for a row:
#   heads_2: {group: A, h: 2}
#   heads_1_seed2: {repeats: heads_1, seed: 2}
# An entry with `study` is trained only while that study is on, and is no new row of Table 3.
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
  base_seed102: {study: claims, repeats: base, seed: 102}
  base_seed103: {study: claims, repeats: base, seed: 103}
  layers_third_seed102: {study: claims, repeats: layers_third, seed: 102}
  layers_third_seed103: {study: claims, repeats: layers_third, seed: 103}
  width_half_dropout_none: {study: grids, d_model: x1/2, d_k: x1/2, d_v: x1/2, d_ff: x1, dropout: 0.0}
  heads_16_key_same: {study: grids, h: x2, d_k: x1, d_v: x1/2}
  window_4: {study: restricted, window: 4}
