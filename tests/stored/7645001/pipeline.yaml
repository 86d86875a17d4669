# A stage depends on the source folders that it imports, and on its own settings in work/configs/.
# tests/pipeline/test_dependencies.py holds these lists to the imports.
stages:
  configure:
    cmd: python stages/configure.py
    params:
      - params.yaml:
    deps:
      - stages/configure.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/compute
      - src/aiayn/model
      - src/aiayn/training
      - src/aiayn/averaging
      - src/aiayn/decoding
      - src/aiayn/parsing
      - src/aiayn/studies
      - src/aiayn/settings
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
        - stages/download.py
        - src/aiayn/base
        - src/aiayn/corpus
        - work/configs/download/${item}.json
      outs:
        - work/corpus/${item}
        - work/results/corpus/${item}.json

  bpe:
    foreach: ${pairs}
    do:
      cmd: python stages/bpe.py ${item}
      deps:
        - stages/bpe.py
        - src/aiayn/base
        - src/aiayn/corpus
        - src/aiayn/text
        - src/aiayn/data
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
        - stages/train.py
        - src/aiayn/base
        - src/aiayn/text
        - src/aiayn/data
        - src/aiayn/compute
        - src/aiayn/model
        - src/aiayn/training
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
        - stages/train.py
        - src/aiayn/base
        - src/aiayn/text
        - src/aiayn/data
        - src/aiayn/compute
        - src/aiayn/model
        - src/aiayn/training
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
        - stages/train.py
        - src/aiayn/base
        - src/aiayn/text
        - src/aiayn/data
        - src/aiayn/compute
        - src/aiayn/model
        - src/aiayn/training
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
      - stages/average.py
      - src/aiayn/base
      - src/aiayn/text
      - src/aiayn/compute
      - src/aiayn/model
      - src/aiayn/averaging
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
      - stages/evaluate.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/compute
      - src/aiayn/model
      - src/aiayn/training
      - src/aiayn/decoding
      - src/aiayn/metrics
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
        - stages/evaluate.py
        - src/aiayn/base
        - src/aiayn/corpus
        - src/aiayn/text
        - src/aiayn/data
        - src/aiayn/compute
        - src/aiayn/model
        - src/aiayn/training
        - src/aiayn/decoding
        - src/aiayn/metrics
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
      - stages/claims.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/model
      - src/aiayn/training
      - src/aiayn/metrics
      - src/aiayn/studies
      - work/configs/studies/claims.json
      - work/configs/plan.json
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/claims.json

  grids:
    cmd: python stages/grids.py
    deps:
      - stages/grids.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/model
      - src/aiayn/training
      - src/aiayn/metrics
      - src/aiayn/studies
      - work/configs/studies/grids.json
      - work/configs/plan.json
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/grids.json

  restricted:
    cmd: python stages/restricted.py
    deps:
      - stages/restricted.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/model
      - src/aiayn/training
      - src/aiayn/metrics
      - src/aiayn/studies
      - work/configs/studies/restricted.json
      - work/configs/plan.json
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/restricted.json

  cost:
    cmd: python stages/cost.py
    deps:
      - stages/cost.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/compute
      - src/aiayn/model
      - src/aiayn/training
      - src/aiayn/metrics
      - src/aiayn/studies
      - work/configs/studies/cost.json
      - work/configs/plan.json
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/cost.json

  table1:
    cmd: python stages/table1.py
    deps:
      - stages/table1.py
      - src/aiayn/base
      - src/aiayn/compute
      - src/aiayn/model
      - src/aiayn/studies
      - work/configs/studies/table1.json
    outs:
      - work/results/studies/table1.json

  short-data:
    cmd: python stages/short.py
    deps:
      - stages/short.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/parsing
      - src/aiayn/studies
      - work/configs/studies/short.json
      - work/corpus/${pairs[0]}
      - work/data/${pairs[0]}
    outs:
      - work/data/short

  treebank:
    cmd: python stages/treebank.py
    deps:
      - stages/treebank.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/parsing
      - src/aiayn/studies
      - work/configs/studies/trees.json
    outs:
      - work/corpus/trees
      - work/data/trees

  train-study:
    foreach: {short-sinusoidal: short, short-learned: short, parser: trees}
    do:
      cmd: python stages/train.py ${key} --study
      deps:
        - stages/train.py
        - src/aiayn/base
        - src/aiayn/text
        - src/aiayn/data
        - src/aiayn/compute
        - src/aiayn/model
        - src/aiayn/training
        - work/configs/train/${key}.json
        - work/data/${item}
      outs:
        - work/models/${key}
        - work/results/study-training/${key}.json

  extrapolation:
    cmd: python stages/extrapolation.py
    deps:
      - stages/extrapolation.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/compute
      - src/aiayn/model
      - src/aiayn/training
      - src/aiayn/decoding
      - src/aiayn/metrics
      - src/aiayn/parsing
      - src/aiayn/studies
      - work/configs/studies/extrapolation.json
      - work/corpus/${pairs[0]}
      - work/models/short-sinusoidal
      - work/models/short-learned
    outs:
      - work/results/studies/extrapolation.json

  table4:
    cmd: python stages/table4.py
    deps:
      - stages/table4.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/compute
      - src/aiayn/model
      - src/aiayn/decoding
      - src/aiayn/parsing
      - src/aiayn/studies
      - work/configs/studies/table4.json
      - work/corpus/trees
      - work/models/parser
    outs:
      - work/results/studies/table4.json
      - work/parses

  ablation-table:
    cmd: python stages/report.py
    deps:
      - stages/report.py
      - src/aiayn/base
      - src/aiayn/corpus
      - src/aiayn/text
      - src/aiayn/data
      - src/aiayn/compute
      - src/aiayn/model
      - src/aiayn/training
      - src/aiayn/decoding
      - src/aiayn/metrics
      - src/aiayn/parsing
      - src/aiayn/studies
      - src/aiayn/inspection
      - src/aiayn/reporting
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
