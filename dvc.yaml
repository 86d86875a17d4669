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
      - work/configs
      # Links to users' own files, so that DVC notices edits to them. Without `persist`, the run
      # cache would replace the links with copies.
      - .sources: {cache: false, persist: true}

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
      plots:
        - metrics/curves/base-${item}.csv: {cache: false, x: step, y: dev_ppl}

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
      plots:
        - metrics/curves/big-${item}.csv: {cache: false, x: step, y: dev_ppl}

  train-ablation:
    foreach: ${ablations}
    do:
      cmd: python stages/train.py ${key} --last-only
      deps:
        - work/configs/code/train.json
        - work/configs/train/${key}.json
        - work/data/${pairs[0]}
      outs:
        - work/models/${key}
        - work/results/training/${key}.json

  average-checkpoints:
    matrix:
      system: [base, big]
      pair: ${pairs}
    cmd: python stages/average.py ${key}
    deps:
      - work/configs/code/average.json
      - work/configs/average/${key}.json
      - work/checkpoints/${key}
    outs:
      - work/models/${key}
      - work/results/averaging/${key}.json

  evaluate:
    matrix:
      system: [base, big]
      pair: ${pairs}
    cmd: python stages/evaluate.py ${key}
    deps:
      - work/configs/code/evaluate.json
      - work/configs/decode/${key}.json
      - work/corpus/${item.pair}
      - work/checkpoints/${key}
      - work/models/${key}
    outs:
      - work/results/evaluation/${key}.json
      - work/results/translations/${key}
    metrics:
      - metrics/${key}.json: {cache: false}

  evaluate-ablation:
    foreach: ${ablations}
    do:
      cmd: python stages/evaluate.py ${key} --last-only
      deps:
        - work/configs/code/evaluate.json
        - work/configs/decode/${key}.json
        - work/corpus/${pairs[0]}
        - work/models/${key}
      outs:
        - work/results/evaluation/${key}.json
        - work/results/translations/${key}
      metrics:
        - metrics/${key}.json: {cache: false}

  # The studies. One that is switched off passes a note from stage to stage, and does no work.
  claims:
    cmd: python stages/claims.py
    deps:
      - work/configs/code/claims.json
      - work/configs/studies/claims.json
      - work/configs/plan.json
      - work/configs/train
      - work/configs/decode
      - work/results/corpus
      - work/results/bpe
      - work/results/averaging
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/claims.json

  grids:
    cmd: python stages/grids.py
    deps:
      - work/configs/code/grids.json
      - work/configs/studies/grids.json
      - work/configs/plan.json
      - work/configs/train
      - work/configs/decode
      - work/results/corpus
      - work/results/bpe
      - work/results/averaging
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/grids.json

  restricted:
    cmd: python stages/restricted.py
    deps:
      - work/configs/code/restricted.json
      - work/configs/studies/restricted.json
      - work/configs/plan.json
      - work/configs/train
      - work/configs/decode
      - work/results/corpus
      - work/results/bpe
      - work/results/averaging
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/restricted.json

  cost:
    cmd: python stages/cost.py
    deps:
      - work/configs/code/cost.json
      - work/configs/studies/cost.json
      - work/configs/plan.json
      - work/configs/train
      - work/configs/decode
      - work/results/corpus
      - work/results/bpe
      - work/results/averaging
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/cost.json

  table1:
    cmd: python stages/table1.py
    deps:
      - work/configs/code/table1.json
      - work/configs/studies/table1.json
    outs:
      - work/results/studies/table1.json

  short-data:
    cmd: python stages/short.py
    deps:
      - work/configs/code/short.json
      - work/configs/studies/short.json
      - work/corpus/${pairs[0]}
      - work/data/${pairs[0]}
    outs:
      - work/data/short

  treebank:
    cmd: python stages/treebank.py
    deps:
      - work/configs/code/treebank.json
      - work/configs/studies/trees.json
    outs:
      - work/corpus/trees
      - work/data/trees

  train-study:
    foreach: {short-sinusoidal: short, short-learned: short, parser: trees}
    do:
      cmd: python stages/train.py ${key} --study
      deps:
        - work/configs/code/train.json
        - work/configs/train/${key}.json
        - work/data/${item}
      outs:
        - work/models/${key}
        - work/results/study-training/${key}.json

  extrapolation:
    cmd: python stages/extrapolation.py
    deps:
      - work/configs/code/extrapolation.json
      - work/configs/studies/extrapolation.json
      - work/corpus/${pairs[0]}
      - work/models/short-sinusoidal
      - work/models/short-learned
      - work/results/study-training/short-learned.json
    outs:
      - work/results/studies/extrapolation.json

  table4:
    cmd: python stages/table4.py
    deps:
      - work/configs/code/table4.json
      - work/configs/studies/table4.json
      - work/corpus/trees
      - work/models/parser
      - work/results/study-training/parser.json
    outs:
      - work/results/studies/table4.json
      - work/parses

  ablation-table:
    cmd: python stages/report.py
    deps:
      # With this, an edit that `configure` has missed still leaves the report stale.
      - params.yaml
      - work/configs
      - work/models/base-${pairs[0]}
      - work/results
    outs:
      - reports/${label}: {cache: false}

plots:
  - Training loss:
      x: step
      y:
        metrics/curves/base-${pairs[0]}.csv: loss
        metrics/curves/big-${pairs[0]}.csv: loss
  - Learning rate:
      x: step
      y:
        metrics/curves/base-${pairs[0]}.csv: learning_rate
        metrics/curves/big-${pairs[0]}.csv: learning_rate
