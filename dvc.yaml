# Only `configure` depends on the source. For every other script it writes work/configs/code/, with
# digests of the code that the script imports, which comments and formatting do not change. A stage
# depends on those, on its own settings in work/configs/, and on every other file that it reads.
stages:
  configure:
    cmd: python stages/configure.py
    params:
      - params.yaml:
    deps:
      - src/aiayn
      - stages
    outs:
      - work/configs: {persist: true} # The stage clears it, and only of its own files.
      # Links to users' own files, so that DVC notices edits to them. Without `persist`, the run
      # cache would replace the links with copies.
      - .sources: {cache: false, persist: true}
      # .outputs is a link to work/, in which .dvcignore hides our files. So a user's file there
      # makes this stage run, and refuse it, before DVC deletes it with a later stage's outputs.
      - .outputs/corpus: {cache: false, persist: true}
      - .outputs/data: {cache: false, persist: true}
      - .outputs/checkpoints: {cache: false, persist: true}
      - .outputs/models: {cache: false, persist: true}
      - .outputs/parses: {cache: false, persist: true}
      - .outputs/results/translations: {cache: false, persist: true}
      - .outputs/results/ensembles: {cache: false, persist: true}

  download:
    foreach: ${pairs}
    do:
      cmd: python stages/download.py ${item}
      deps:
        - work/configs/code/download.json
        - work/configs/download/${item}.json
      outs:
        - work/corpus/${item}
        - work/results/corpus/${item}.json

  bpe:
    foreach: ${pairs}
    do:
      cmd: python stages/bpe.py ${item}
      deps:
        - work/configs/code/bpe.json
        - work/configs/bpe/${item}.json
        - work/corpus/${item}
      outs:
        - work/data/${item}
        - work/results/bpe/${item}.json

  # For the entries of `seeds` that say `pair: first`.
  first-pair:
    cmd: python stages/first_pair.py ${pairs[0]}
    deps:
      - work/configs/code/first_pair.json
      - work/results/corpus/${pairs[0]}.json
      - work/results/bpe/${pairs[0]}.json
    outs:
      - work/results/corpus/first.json
      - work/results/bpe/first.json

  # Every run is trained, averaged and evaluated, by the same three scripts. The groups differ only
  # in the section of params.yaml that names their runs, since DVC cannot join such lists.
  train-base:
    foreach: ${pairs}
    do:
      cmd: python stages/train.py base-${item}
      deps:
        - work/configs/code/train.json
        - work/configs/train/base-${item}.json
        - work/data/${item}
      outs:
        - work/checkpoints/base-${item}
        - work/results/training/base-${item}.json

  train-big:
    foreach: ${pairs}
    do:
      cmd: python stages/train.py big-${item}
      deps:
        - work/configs/code/train.json
        - work/configs/train/big-${item}.json
        - work/data/${item}
      outs:
        - work/checkpoints/big-${item}
        - work/results/training/big-${item}.json

  train-baseline:
    matrix:
      system: ${baselines}
      pair: ${pairs}
    cmd: python stages/train.py ${key}
    deps:
      - work/configs/code/train.json
      - work/configs/train/${key}.json
      - work/data/${item.pair}
    outs:
      - work/checkpoints/${key}
      - work/results/training/${key}.json

  train-ablation:
    foreach: ${ablations}
    do:
      cmd: python stages/train.py ${key}
      deps:
        - work/configs/code/train.json
        - work/configs/train/${key}.json
        - work/data/${pairs[0]}
      outs:
        - work/checkpoints/${key}
        - work/results/training/${key}.json

  train-seed:
    foreach: ${seeds}
    do:
      cmd: python stages/train.py ${key}
      deps:
        - work/configs/code/train.json
        - work/configs/train/${key}.json
        - work/results/bpe/${item.pair}.json
      outs:
        - work/checkpoints/${key}
        - work/results/training/${key}.json

  train-study:
    foreach: &study-runs
      {short-sinusoidal: short, short-learned: short, short-rotary: short, parser: trees}
    do:
      cmd: python stages/train.py ${key}
      deps:
        - work/configs/code/train.json
        - work/configs/train/${key}.json
        - work/data/${item}
      outs:
        - work/checkpoints/${key}
        - work/results/training/${key}.json

  # These write the curves. An output that only git holds can keep DVC from restoring a stage, and
  # so no training has one.
  average-checkpoints:
    matrix:
      system: [base, big]
      pair: ${pairs}
    <<: &average
      cmd: python stages/average.py ${key}
      deps:
        - work/configs/code/average.json
        - work/configs/average/${key}.json
        - work/checkpoints/${key}
        - work/results/training/${key}.json
      outs:
        - work/models/${key}
        - work/results/averaging/${key}.json
      plots:
        - metrics/curves/${key}.csv: {cache: false, x: step, y: dev_ppl}

  average-baseline:
    matrix:
      system: ${baselines}
      pair: ${pairs}
    <<: *average

  average-ablation:
    foreach: ${ablations}
    do: *average

  average-seed:
    foreach: ${seeds}
    do: *average

  average-study:
    foreach: *study-runs
    do: *average

  evaluate:
    matrix:
      system: [base, big]
      pair: ${pairs}
    <<: &evaluate
      cmd: python stages/evaluate.py ${key}
      deps:
        - work/configs/code/evaluate.json
        - work/configs/evaluate/${key}.json
        - work/corpus/${item.pair}
        - work/results/corpus/${item.pair}.json
        - work/results/bpe/${item.pair}.json
        - work/checkpoints/${key}
        - work/results/training/${key}.json
        - work/models/${key}
        - work/results/averaging/${key}.json
      outs:
        - work/results/${key}.json
        - work/results/${key}.npz
        - work/results/translations/${key}
      metrics:
        - metrics/${key}.json: {cache: false}

  evaluate-baseline:
    matrix:
      system: ${baselines}
      pair: ${pairs}
    <<: *evaluate

  evaluate-ablation:
    foreach: ${ablations}
    do:
      <<: *evaluate
      deps:
        - work/configs/code/evaluate.json
        - work/configs/evaluate/${key}.json
        - work/corpus/${pairs[0]}
        - work/results/corpus/${pairs[0]}.json
        - work/results/bpe/${pairs[0]}.json
        - work/checkpoints/${key}
        - work/results/training/${key}.json
        - work/models/${key}
        - work/results/averaging/${key}.json

  evaluate-seed:
    foreach: ${seeds}
    do:
      <<: *evaluate
      deps:
        - work/configs/code/evaluate.json
        - work/configs/evaluate/${key}.json
        - work/results/corpus/${item.pair}.json
        - work/results/bpe/${item.pair}.json
        - work/checkpoints/${key}
        - work/results/training/${key}.json
        - work/models/${key}
        - work/results/averaging/${key}.json

  ensembles:
    foreach: ${pairs}
    do:
      cmd: python stages/ensembles.py ${item}
      deps:
        - work/configs/code/ensembles.json
        - work/configs/ensembles/${item}.json
        - work/corpus/${item}
        - work/results/averaging # It has the hash of each model.
      outs:
        - work/results/ensembles/${item}

  # The studies that open a model or use a clock. If one is switched off, it passes on a note and
  # does no work. The others need only the runs' records, and are worked out with the report.
  attention:
    cmd: python stages/study.py attention
    deps:
      - work/configs/code/study-attention.json
      - work/configs/studies/attention.json
      - work/models/base-${pairs[0]}
    outs:
      - work/results/studies/attention.json

  short-data:
    cmd: python stages/study.py extrapolation --data short
    deps:
      - work/configs/code/study-extrapolation.json
      - work/configs/studies/short.json
      - work/corpus/${pairs[0]}
      - work/data/${pairs[0]}
    outs:
      - work/data/short

  extrapolation:
    cmd: python stages/study.py extrapolation
    deps:
      - work/configs/code/study-extrapolation.json
      - work/configs/studies/extrapolation.json
      - work/corpus/${pairs[0]}
      - work/models/base-${pairs[0]}
      - work/models/short-sinusoidal
      - work/models/short-learned
      - work/models/short-rotary
      - work/results/training/short-sinusoidal.json
      - work/results/training/short-learned.json
      - work/results/training/short-rotary.json
    outs:
      - work/results/studies/extrapolation.json

  table1:
    cmd: python stages/study.py table1
    deps:
      - work/configs/code/study-table1.json
      - work/configs/studies/table1.json
    outs:
      - work/results/studies/table1.json

  treebank:
    cmd: python stages/study.py table4 --data trees --also work/corpus/trees
    deps:
      - work/configs/code/study-table4.json
      - work/configs/studies/trees.json
    outs:
      - work/corpus/trees
      - work/data/trees

  table4:
    cmd: python stages/study.py table4 --also work/parses
    deps:
      - work/configs/code/study-table4.json
      - work/configs/studies/table4.json
      - work/corpus/trees
      - work/models/parser
      - work/results/training/parser.json
    outs:
      - work/results/studies/table4.json
      - work/parses

  ablation-table:
    cmd: python stages/report.py
    deps:
      # With this, an edit that `configure` has missed still leaves the report stale.
      - params.yaml
      - work/configs
      - work/results
    outs:
      # It persists, since `aiayn repro --skip-recorded` keeps other machines' records in runs/.
      - reports/${label}: {cache: false, persist: true}

plots:
  - Training loss:
      x: step
      y:
        metrics/curves/base-${pairs[0]}.csv: loss
        metrics/curves/big-${pairs[0]}.csv: loss
  - Dev BLEU:
      x: step
      y:
        metrics/curves/base-${pairs[0]}.csv: dev_bleu
        metrics/curves/big-${pairs[0]}.csv: dev_bleu
  - Learning rate:
      x: step
      y:
        metrics/curves/base-${pairs[0]}.csv: learning_rate
        metrics/curves/big-${pairs[0]}.csv: learning_rate
