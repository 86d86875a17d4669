# Every setting of the pipeline; docs/settings.md explains each one.
# `aiayn preset NAME` replaces the values and keeps the comments.

label: demo                     # the report goes to reports/<label>/
pairs: [en-de, en-fr]           # Table 2 has all of them, and Table 3 the first
example: null                   # the sentence of the report's attention figure; null: ours
recipe: paper                   # paper or fast; it fills in the keys that are left to it below

data:
  dataset: demo-tiny            # demo-tiny, demo, multi30k, europarl, wmt14, or files for your text
  train_limit: null             # use only the first so many training pairs; null: all
  eval_limit: null              # the same for the dev and test sets
  accept_sha256: []             # hashes to accept for downloads that differ from our records
  train_files: []               # your own text: tables, or aligned files two by two
  dev_files: []                 # your dev set; []: held out of the training text
  test_files: []                # the same for the test set
  test_sets: null               # further test sets by name, as {news: [news.en, news.de]}
  extra_files: []               # further text for training alone, with any dataset
  filters: []                   # drop such training pairs (duplicates, copies, length_ratio)
  held_out: 1000                # pairs in a held-out set, and at most a tenth of the text
  split_seed: 1                 # decides which pairs are held out
  encoding: null                # of your own files; null: detected
  columns: []                   # a table's source and target; []: detected
  delimiter: null               # one sign, or tab; null: detected
  quotes: null                  # null: detected; or say whether quotes enclose cells (csv, text)
  check_alignment: true         # refuse files whose sides are shifted or swapped

bpe:
  vocab_size: 520               # subword tokens, shared by both languages of a pair
  sample_pairs: 1000000         # learn them from a seeded sample of at most so many pairs
  max_length: 100               # drop training pairs with more tokens on a side

model:                          # the base model
  architecture: transformer     # transformer, recurrent, convolutional, or "my_model.py:MyModel"
  N: 3                          # layers in the encoder, and in the decoder
  decoder_N: null               # layers in the decoder; null: N
  d_model: 64                   # width of the embeddings and of each layer's output
  d_ff: 64                      # inner width of the feed-forward layers; null: 4 * d_model
  d_hidden: null                # width of the recurrent baseline's LSTMs; null: d_model
  h: 8                          # attention heads
  d_k: null                     # size of one head's keys; null: d_model / h
  d_v: null                     # size of one head's values; null: d_model / h
  dropout: 0.02                 # on each sub-layer's output, and on embedding plus position
  attention_dropout: 0.0        # on the attention weights
  norm: null                    # where layer normalisation stands (post, pre); null: the recipe's
  activation: null              # of the feed-forward layers (relu, gelu, swiglu); null: the recipe's
  attention: scaled_dot         # how a query meets a key (scaled_dot, dot, additive, linear)
  positions: null               # positional encoding (sinusoidal, learned, rotary, none); null: the recipe's
  max_positions: 128            # rows of the learned table; longer inputs are split
  window: null                  # self-attention reaches so far to either side; null: no limit

train:
  seed: 1                       # decides the first weights, the batches and dropout
  init_scale: 1.0               # multiplies the first weights of every matrix
  steps: 350                    # updates
  batch_tokens: 120             # at most so many on each side, in one update
  micro_batch_tokens: 5000      # a batch is accumulated from parts this size; null: what fits a GPU
  optimizer: null               # such as adam, muon, or "my_idea.py:my_optimizer"; null: the recipe's
  learning_rate: null           # at its peak; null: that of the paper's formula
  lr_scale: 0.34                # multiplies the learning rate; null: the recipe's
  adam_lr_scale: null           # with Muon, multiplies the rate of what it leaves to Adam; null: the recipe's
  muon_iterations: null         # 5 as in torch's Muon, or 3; null: the recipe's
  weight_decay: null            # decoupled, as in AdamW; null: the recipe's
  schedule: null                # such as inverse_sqrt, linear, cosine, or your own; null: the recipe's
  warmup_steps: 90              # the learning rate rises for so many; null: the recipe's
  cooldown_steps: null          # the last so many take the rate linearly to zero; null: the recipe's
  clip_norm: null               # a larger gradient is scaled down to it; null: no clipping
  adam_beta1: 0.9               # decay of the gradient's running mean
  adam_beta2: 0.98              # decay of the running mean of its square
  adam_epsilon: 1e-09           # added to the root of the latter
  loss: cross_entropy           # such as cross_entropy, r_drop, or your own
  label_smoothing: 0.1          # the share of a target that is spread over the vocabulary
  r_drop_weight: 5.0            # R-Drop's α, for the divergence between its two passes
  precision: fp32               # of training's matmuls (fp32, bf16, fp16, auto)
  validate_every: 70            # steps between dev scores; null: steps / 10
  checkpoint_every: 18          # steps between checkpoints; null: steps / 25
  keep_checkpoints: 5           # the last so many are kept for averaging
  patience: null                # stop after so many validations with no gain; null: never
  patience_metric: ppl          # the dev score that patience follows (ppl, bleu)
  init_from: null               # a model folder to fine-tune

average:
  last_checkpoints: 5           # how many are averaged, at most train.keep_checkpoints

decode:
  beam_size: 4                  # 1 is greedy search
  alpha: 0.6                    # the length penalty's exponent
  extra_length: 50              # an output has at most its input's tokens plus these

studies:                        # beyond Tables 2 and 3 (docs/studies.md); false switches one off
  headline: true                # the Transformer against the baselines
  scaling: false                # the rows with `study: scaling`, by their cost
  since_2017: false             # the rows with `study: since_2017`, one after another
  claims: true                  # verdicts on the paper's claims
  variants: false               # verdicts on the rows with `study: variants`
  grids: true                   # two settings crossed
  extrapolation: true           # to longer sentences than were trained on
  restricted: true              # attention within a window
  table1: true                  # time and memory of four kinds of layer
  cost: true                    # counted and estimated FLOPs
  table4: true                  # parsing
  margin: 0.5                   # for claims: sacreBLEU scores this close count as equal
  short_length: 7               # for extrapolation: train on pairs of at most so many tokens
  bucket_size: 200              # for extrapolation: sentences for each range of lengths
  layer_width: 256              # for table1: d_model
  assumed_gflops: 60            # for cost: the rate of one GPU, or of one CPU thread
  treebank: demo                # for table4: which trees (demo, sample, wsj)
  treebank_folder: null         # for table4: your licensed copy of wsj

# Settings of your own, which your model, optimizer, schedule or loss reads as settings.options
options: {}

# Below, each entry is the base with changes. It takes options, and any key of model, train, average
# and decode without the section's name; "x1/3" means a third of the base's value.

big:                            # how the big model differs from the base; null: none
  d_model: x2
  d_ff: x2
  h: x2
  d_k: x1
  d_v: x1
  dropout: 0.02
  steps: 350

# Further systems of Table 2, and how they differ from the base. These match its size and cost.
baselines:
  recurrent: {architecture: recurrent, d_hidden: 64, clip_norm: 1.0, lr_scale: x2}
  convolutional: {architecture: convolutional, N: 3, clip_norm: 1.0, lr_scale: x2}

# Exceptions for a pair, or for any row on a pair, as in {en-fr: {vocab_size: 32000}, big-en-fr: {dropout: 0.1}}
overrides: {}

# How the models of the study of extrapolation, and the parser of Table 4, differ from the base
short: {}
parser: {vocab_size: 500, N: 2, steps: 300, lr_scale: 0.5, batch_tokens: 400}

# Rows from below, laid out by two settings. `aiayn grid N=2,4 dropout=0,0.2` adds one, with its runs.
grids:
  width_dropout: {cross: [d_model, dropout], rows: [[base, dropout_none], [width_half, width_half_dropout_none]]}
  heads_d_k: {cross: [h, d_k], rows: [[base, key_half], [heads_16_key_same, heads_16]]}

# Further runs of any row, on any pair. `aiayn seeds 2 heads_1` and `aiayn seeds 1 heads_1-en-fr` add:
#   heads_1_seed2: {row: heads_1, pair: first, seed: 2}
#   heads_1-en-fr: {row: heads_1, pair: en-fr, seed: 1}
# An entry with `study` is trained only while that study is on.
seeds:
  base_seed102: {row: base, pair: first, seed: 102, study: claims}
  base_seed103: {row: base, pair: first, seed: 103, study: claims}
  layers_third_seed102: {row: layers_third, pair: first, seed: 102, study: claims}
  layers_third_seed103: {row: layers_third, pair: first, seed: 103, study: claims}

# Table 3, besides base and big. Each row is trained on the first pair. Add one like this:
#   heads_2: {group: A, h: 2}
# A row with `study` is that study's, and not in Table 3. It is trained only while that study is on.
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
