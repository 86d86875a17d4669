# Every setting of the pipeline; docs/settings.md explains each one.
# `aiayn preset NAME` replaces the values and keeps the comments.

label: en-de                    # the report goes to reports/<label>/
pairs: [en-de]                  # Table 2 has all of them, and Table 3 the first
example: The pilot buys a cup.  # the sentence of the report's attention figure; null: ours

data:
  dataset: files                # demo-small, demo, multi30k, wmt14, or files for your own text
  train_limit:                  # use only the first so many training pairs
  eval_limit:                   # the same for the dev and test sets
  accept_sha256: []             # hashes to accept for downloads that differ from our records
  train_files: [text.tsv]       # your own text (docs/corpora.md): tables, or aligned files two by two
  dev_files: []                 # none: held out of the training text
  test_files: []
  test_sets:                    # further ones by name, as {news: [news.en, news.de]}
  held_out: 100                 # pairs in a held-out set, and at most a tenth of the text
  split_seed: 1
  encoding:                     # these four are detected; an error says when one is needed
  columns: []
  delimiter:
  quotes:

bpe:
  vocab_size: 357               # subword tokens, shared by both languages of a pair
  sample_pairs: 1000000         # learn them from at most so many pairs
  max_length: 100               # drop training pairs with more tokens on a side

model:                          # the base model
  architecture: transformer     # or your own, as my_model.py:MyModel (docs/ideas.md)
  N: 1                          # layers in each stack
  d_model: 16
  d_ff:                         # null: 4 * d_model
  d_hidden:                     # of the recurrent baseline; null: d_model
  h: 4                          # attention heads
  d_k:                          # null: d_model / h
  d_v:                          # null: d_model / h
  dropout: 0.2
  attention_dropout: 0.0
  norm: post                    # or pre
  activation: relu              # or gelu, swiglu
  attention: scaled_dot         # or dot, additive, linear
  positions: sinusoidal         # or learned, rotary, none
  max_positions: 128            # rows of the learned table; longer inputs are split
  window:                       # self-attention reaches so far to either side; null: no limit

train:
  seed: 1
  steps: 8
  batch_tokens: 500             # on each side, in one update
  micro_batch_tokens:           # a batch is accumulated from parts this size; null: what fits
  warmup_steps: 20
  lr_scale: 0.5                 # multiplies the paper's learning rate
  cooldown_steps: 0             # the last so many take the rate linearly to zero
  clip_norm:                    # of the gradient; null: no clipping
  adam_beta1: 0.9
  adam_beta2: 0.98
  adam_epsilon: 1e-09
  label_smoothing: 0.1
  precision: fp32               # fp32, bf16, fp16 on a GPU, or auto: the device's fastest
  validate_every: 2             # steps between dev perplexities; null: steps / 10
  checkpoint_every: 2           # null: steps / 25
  keep_checkpoints: 2
  patience: 10                  # stop after so many validations with no gain, and keep the best
  init_from:                    # a model folder to fine-tune

average:
  last_checkpoints: 2           # at most train.keep_checkpoints

decode:
  beam_size: 4
  alpha: 0.6                    # length penalty
  extra_length: 3               # an output has at most its input's tokens plus these

studies:                        # beyond Tables 2 and 3 (docs/studies.md); false switches one off
  headline: false               # the Transformer against the baselines
  claims: false                 # verdicts on the paper's six claims
  variants: false               # verdicts on the rows with `study: variants`
  grids: false                  # two settings crossed
  extrapolation: false          # to longer sentences than were trained on
  restricted: false             # attention within a window
  table1: false                 # time and memory of four kinds of layer
  cost: false                   # counted and estimated FLOPs
  table4: false                 # parsing
  margin: 0.5                   # claims: sacreBLEU scores this close count as equal
  short_length: 16              # extrapolation: train on pairs of at most so many tokens
  bucket_size: 300              # extrapolation: sentences for each range of lengths
  short_rotary: true            # extrapolation: also train a model with rotary positions
  layer_width: 512              # table1: d_model
  assumed_gflops: 100           # cost: the rate of one GPU, or of one CPU thread
  treebank: sample              # table4: demo, sample (of the Penn Treebank), or wsj
  treebank_folder:              # table4: your licensed copy, for wsj

# Below, a key is any of those above without its section, and "x1/3" means a third of the base's.

big:                            # how the big model differs from the base; null: none

# Further systems of Table 2, and how they differ from the base. These match its size and cost.
baselines: {}

# Exceptions for one pair or one system's run, as in {en-fr: {vocab_size: 32000}, big-en-fr: {dropout: 0.1}}
overrides: {}

# How the models of the study of extrapolation, and the parser of Table 4, differ from the base
short: {}
parser: {}

# Rows from below, laid out by two settings. `aiayn grid N=2,4 dropout=0,0.2` adds one, with its runs.
grids: {}

# Further seeds of Table 2's systems, on any pair. `aiayn seeds 3` adds them.
seeds: {}

# Table 3, besides base and big. Each entry is one run. Add a row, or one more seed for a row:
#   heads_2: {group: A, h: 2}
#   heads_1_seed2: {repeats: heads_1, seed: 2}
# An entry with `study` is trained only while that study is on, and is no new row of Table 3.
ablations: {}
