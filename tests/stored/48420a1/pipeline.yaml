# Only `configure` depends on the source. For every other script it writes work/configs/code/, with
# digests of the code that the script imports, which comments and formatting do not change. A stage
# depends on those, on its own settings in work/configs/, and on every other file that it reads.
vars:
  - {baselines: {}, seeds: {}} # for a params.yaml without these keys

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
    plots:
      - metrics/curves/${key}.csv: {cache: false, x: step, y: dev_ppl}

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
        - work/checkpoints/${key}
        - work/results/training/${key}.json

  train-seed:
    foreach: ${seeds}
    do:
      cmd: python stages/train.py ${key} --last-only
      deps:
        - work/configs/code/train.json
        - work/configs/train/${key}.json
        - work/data/${item.pair}
      outs:
        - work/models/${key}
        - work/checkpoints/${key}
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

  average-baseline:
    matrix:
      system: ${baselines}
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
      - work/configs/train/${key}.json
      - work/configs/decode/${key}.json
      - work/corpus/${item.pair}
      - work/checkpoints/${key}
      - work/models/${key}
    outs:
      - work/averaged/${key}
      - work/results/evaluation/${key}.json
      - work/results/translations/${key}
    metrics:
      - metrics/${key}.json: {cache: false}

  evaluate-baseline:
    matrix:
      system: ${baselines}
      pair: ${pairs}
    cmd: python stages/evaluate.py ${key}
    deps:
      - work/configs/code/evaluate.json
      - work/configs/train/${key}.json
      - work/configs/decode/${key}.json
      - work/corpus/${item.pair}
      - work/checkpoints/${key}
      - work/models/${key}
    outs:
      - work/averaged/${key}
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
        - work/configs/train/${key}.json
        - work/configs/average/${key}.json
        - work/configs/decode/${key}.json
        - work/corpus/${pairs[0]}
        - work/models/${key}
        - work/checkpoints/${key}
      outs:
        - work/averaged/${key}
        - work/results/averaging/${key}.json
        - work/results/evaluation/${key}.json
        - work/results/translations/${key}
      metrics:
        - metrics/${key}.json: {cache: false}

  evaluate-seed:
    foreach: ${seeds}
    do:
      cmd: python stages/evaluate.py ${key} --last-only
      deps:
        - work/configs/code/evaluate.json
        - work/configs/train/${key}.json
        - work/configs/average/${key}.json
        - work/configs/decode/${key}.json
        - work/corpus/${item.pair}
        - work/models/${key}
        - work/checkpoints/${key}
      outs:
        - work/averaged/${key}
        - work/results/averaging/${key}.json
        - work/results/evaluation/${key}.json
        - work/results/translations/${key}
      metrics:
        - metrics/${key}.json: {cache: false}

  ensembles:
    foreach: ${pairs}
    do:
      cmd: python stages/ensembles.py ${item}
      deps:
        - work/configs/code/ensembles.json
        - work/configs/plan.json
        - work/configs/train
        - work/configs/decode
        - work/corpus/${item}
        - work/averaged
      outs:
        - work/results/ensembles/${item}

  attention:
    cmd: python stages/attention.py
    deps:
      - work/configs/code/attention.json
      - work/configs/plan.json
      - work/configs/train/base-${pairs[0]}.json
      - work/models/base-${pairs[0]}
    outs:
      - work/results/attention.json

  # The studies, in the report's order. A stage that runs stages/study.py with its own name makes
  # src/aiayn/studies/<name>.py one. If it is switched off, it passes on a note and does no work.
  headline:
    cmd: python stages/study.py headline
    deps:
      - work/configs/code/study-headline.json
      - work/configs/studies/headline.json
      - work/configs/plan.json
      - work/configs/train
      - work/configs/average
      - work/configs/decode
      - work/results/corpus
      - work/results/bpe
      - work/results/averaging
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/headline.json

  claims:
    cmd: python stages/study.py claims
    deps:
      - work/configs/code/study-claims.json
      - work/configs/studies/claims.json
      - work/configs/plan.json
      - work/configs/train
      - work/configs/average
      - work/configs/decode
      - work/results/corpus
      - work/results/bpe
      - work/results/averaging
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/claims.json

  variants:
    cmd: python stages/study.py variants
    deps:
      - work/configs/code/study-variants.json
      - work/configs/studies/variants.json
      - work/configs/plan.json
      - work/configs/train
      - work/configs/average
      - work/configs/decode
      - work/results/corpus
      - work/results/bpe
      - work/results/averaging
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/variants.json

  grids:
    cmd: python stages/study.py grids
    deps:
      - work/configs/code/study-grids.json
      - work/configs/studies/grids.json
      - work/configs/plan.json
      - work/configs/train
      - work/configs/average
      - work/configs/decode
      - work/results/corpus
      - work/results/bpe
      - work/results/averaging
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/grids.json

  extrapolation:
    cmd: python stages/study.py extrapolation
    deps:
      - work/configs/code/study-extrapolation.json
      - work/configs/studies/extrapolation.json
      - work/corpus/${pairs[0]}
      - work/configs/train/short-sinusoidal.json
      - work/configs/train/short-learned.json
      - work/configs/train/short-rotary.json
      - work/configs/train/base-${pairs[0]}.json
      - work/models/short-sinusoidal
      - work/models/short-learned
      - work/models/short-rotary
      - work/models/base-${pairs[0]}
      - work/results/study-training/short-learned.json
    outs:
      - work/results/studies/extrapolation.json

  restricted:
    cmd: python stages/study.py restricted
    deps:
      - work/configs/code/study-restricted.json
      - work/configs/studies/restricted.json
      - work/configs/plan.json
      - work/configs/train
      - work/configs/average
      - work/configs/decode
      - work/results/corpus
      - work/results/bpe
      - work/results/averaging
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/restricted.json

  table1:
    cmd: python stages/study.py table1
    deps:
      - work/configs/code/study-table1.json
      - work/configs/studies/table1.json
    outs:
      - work/results/studies/table1.json

  cost:
    cmd: python stages/study.py cost
    deps:
      - work/configs/code/study-cost.json
      - work/configs/studies/cost.json
      - work/configs/plan.json
      - work/configs/train
      - work/configs/average
      - work/configs/decode
      - work/results/corpus
      - work/results/bpe
      - work/results/averaging
      - work/results/training
      - work/results/evaluation
      - work/results/translations
    outs:
      - work/results/studies/cost.json

  table4:
    cmd: python stages/study.py table4 --also work/parses
    deps:
      - work/configs/code/study-table4.json
      - work/configs/studies/table4.json
      - work/corpus/trees
      - work/configs/train/parser.json
      - work/models/parser
      - work/results/study-training/parser.json
    outs:
      - work/results/studies/table4.json
      - work/parses

  # The data and the trainings of two studies.
  short-data:
    cmd: python stages/study.py extrapolation --data short
    deps:
      - work/configs/code/study-extrapolation.json
      - work/configs/studies/short.json
      - work/corpus/${pairs[0]}
      - work/data/${pairs[0]}
    outs:
      - work/data/short

  treebank:
    cmd: python stages/study.py table4 --data trees --also work/corpus/trees
    deps:
      - work/configs/code/study-table4.json
      - work/configs/studies/trees.json
    outs:
      - work/corpus/trees
      - work/data/trees

  train-study:
    foreach: {short-sinusoidal: short, short-learned: short, short-rotary: short, parser: trees}
    do:
      cmd: python stages/train.py ${key} --study
      deps:
        - work/configs/code/train.json
        - work/configs/train/${key}.json
        - work/data/${item}
      outs:
        - work/models/${key}
        - work/checkpoints/${key}
        - work/results/study-training/${key}.json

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
  - Learning rate:
      x: step
      y:
        metrics/curves/base-${pairs[0]}.csv: learning_rate
        metrics/curves/big-${pairs[0]}.csv: learning_rate
