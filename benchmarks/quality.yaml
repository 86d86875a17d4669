# The trials of `make bench-quality`. docs/time-to-quality.md explains this file.
# A trial's settings lie over its system's `settings` on that corpus, and those over its `defaults`.

systems:
  aiayn-fast:                     # keys of params.yaml, over the multi30k preset
    toolkit: aiayn
    precisions: [fp32, bf16]
    earlier_trials: reports/recipe-trials.csv
    defaults:
      vocab_size: 4000
      max_length: 100
      train_pairs: null
      recipe: fast
      dropout: 0.0
      alpha: 1.0
      checkpoint_every: 1000000
      keep_checkpoints: 1
      last_checkpoints: 1

  aiayn-paper:
    toolkit: aiayn
    precisions: [fp32, bf16]
    defaults:
      vocab_size: 4000
      max_length: 100
      train_pairs: null
      checkpoint_every: null

  eole:                           # keys of its YAML file for `train`, and under `predict` for that
    toolkit: eole
    precisions: [fp32, bf16]
    defaults:
      vocab_size: 4000
      max_length: 100
      train_pairs: null
      inner_dropout: false
      report_every: 200
      model.architecture: transformer
      model.encoder.layers: 2
      model.decoder.layers: 2
      model.hidden_size: 128
      model.heads: 4
      model.transformer_ff: 256
      model.mlp_activation_fn: gated-silu
      model.query_norm: true
      model.key_norm: true
      model.head_dim: 32                        # The two norms need it spelt out.
      model.share_embeddings: true
      model.share_decoder_embeddings: true
      model.generator_bias: false
      model.embeddings.position_encoding_type: Rotary
      model.embeddings.normalize: true          # With rotary positions, nothing else scales them.
      model.rope_config.rotary_interleave: false  # Without any rope_config, Rotary fails.
      training.param_init_method: normal        # Its default, uniform, also draws the norms' gains.
      training.param_init: 0.07
      training.use_amp: false                   # In bf16, the weights are bf16 too.
      training.optim: adamw
      training.adam_beta2: 0.98
      training.weight_decay: 0.1
      training.learning_rate: 0.006
      training.decay_method: cosine
      training.warmup_steps: 100
      training.max_grad_norm: 0
      training.batch_type: tokens
      training.batch_size: 1150                 # It counts padding and markers too.
      training.normalization: tokens
      training.bucket_size: 29000
      training.num_workers: 0
      training.dropout: [0.1]
      training.attention_dropout: [0.0]
      training.label_smoothing: 0.1
      training.log_attention_entropy: false
      predict.beam_size: 4
      predict.length_penalty: avg
      predict.alpha: 1.0
      predict.batch_size: 64
      predict.compute_dtype: fp32

  sockeye:                        # options of sockeye-train, and under `translate` of that
    toolkit: sockeye
    precisions: [fp32]
    defaults:
      vocab_size: 4000
      max_length: 100
      train_pairs: null
      last_checkpoints: 1
      dist: false
      num-layers: 2
      decoder: ssru_transformer
      transformer-positional-embedding-type: learned
      transformer-model-size: 128
      transformer-attention-heads: 4
      transformer-feed-forward-num-hidden: 256
      transformer-feed-forward-use-glu: true
      transformer-activation-type: swish1
      transformer-dropout-attention: 0
      transformer-dropout-act: 0
      transformer-dropout-prepost: 0.1
      label-smoothing: 0.1
      label-smoothing-impl: fairseq
      optimizer-betas: "0.9:0.98"
      initial-learning-rate: 0.005
      learning-rate-scheduler-type: linear-decay
      learning-rate-warmup: 100
      batch-type: word
      batch-size: 1000
      batch-sentences-multiple-of: 1
      bucket-width: 2
      bucket-scaling: true
      decode-and-evaluate: 0
      translate.beam-size: 4
      translate.length-penalty-alpha: 1.0
      translate.batch-size: 64

  joeynmt:                        # keys of its YAML file; * is both the encoder and the decoder
    toolkit: joeynmt
    precisions: [fp32]
    defaults:
      vocab_size: 4000
      max_length: 100
      train_pairs: null
      inner_dropout: false
      last_rate_share: 0.05
      model.tied_embeddings: true
      model.tied_softmax: true
      model.initializer: normal
      model.init_weight: 0.07
      model.embed_initializer: normal
      model.embed_init_weight: 0.09
      model.*.type: transformer
      model.*.num_layers: 2
      model.*.hidden_size: 128
      model.*.num_heads: 4
      model.*.ff_size: 384
      model.*.layer_norm: pre
      model.*.dropout: 0.1
      model.*.embeddings.scale: true
      training.optimizer: adamw
      training.adam_betas: [0.9, 0.98]
      training.weight_decay: 0.1
      training.learning_rate: 0.003
      training.learning_rate_min: 0.0
      training.scheduling: exponential
      training.normalization: tokens
      training.label_smoothing: 0.1
      training.batch_size: 1050
      testing.beam_size: 4
      testing.beam_alpha: 1.0
      testing.max_output_length: 100

corpora:
  multi30k:
    pair: en-de
    target: 36
    dataset: multi30k
    systems:
      aiayn-fast:
        best: [small]
        trials:
          small: {steps: 1400, vocab_size: 5000, N: 2, d_model: 96, d_ff: 288, h: 3, alpha: 1.4}
      aiayn-paper:
        best: [base]
        trials:
          base: {steps: 4000}
      eole:
        best: [narrow_longer_output]
        settings: {training.dropout: [0.0], vocab_size: 5000}
        trials:
          no_dropout: {steps: 1700}
          narrow: {steps: 2300, model.hidden_size: 96, model.heads: 3, model.transformer_ff: 192, training.learning_rate: 0.008}
          low_rate: {steps: 2200, training.learning_rate: 0.0035}
          light_dropout: {steps: 2600, training.dropout: [0.05], training.learning_rate: 0.008, training.warmup_steps: 200}
          narrow_high_rate: &eole_narrow
            steps: 2700
            model.hidden_size: 96
            model.heads: 3
            model.transformer_ff: 192
            training.learning_rate: 0.012
            training.warmup_steps: 400
          long_warm_up: {steps: 1900, training.learning_rate: 0.009, training.warmup_steps: 400}
          short: &eole {steps: 1000, training.learning_rate: 0.009, training.warmup_steps: 300}
          short_small_weights: {<<: *eole, training.param_init: 0.04}
          short_one_decoder_layer: {<<: *eole, steps: 1150, model.decoder.layers: 1}
          short_rms_norm: {<<: *eole, model.layer_norm: rms, training.weight_decay: 0.2}
          short_clipped: &clipped
            <<: *eole
            training.max_grad_norm: 1.0
            training.adam_beta1: 0.85
            training.adam_beta2: 0.95
          short_low_momentum:
            <<: *clipped
            training.learning_rate: 0.012
            training.adam_beta1: 0.8
            training.param_init: 0.04
            training.weight_decay: 0.2
          short_clipped_small_batch:
            <<: *clipped
            steps: 1400
            training.batch_size: 800
            training.learning_rate: 0.008
            training.param_init: 0.05
          narrow_clipped:
            <<: *clipped
            steps: 2300
            model.hidden_size: 96
            model.heads: 3
            model.transformer_ff: 192
            training.learning_rate: 0.012
            training.warmup_steps: 400
            training.param_init: 0.05
          narrow_longer_output: {<<: *eole_narrow, steps: 2348, predict.alpha: 1.3}
          narrow_mixed_precision: {<<: *eole_narrow, steps: 2348, predict.alpha: 1.3, training.use_amp: true}  # for bf16
          narrow_large_batch: {<<: *eole_narrow, steps: 1750, training.batch_size: 1600, training.learning_rate: 0.014}
          narrow_more_decay: {<<: *eole_narrow, steps: 2348, training.weight_decay: 0.2, training.learning_rate: 0.009}
          narrow_biases: {<<: *eole_narrow, steps: 2348, model.generator_bias: true, model.add_ffnbias: true, training.label_smoothing: 0.2}
          narrow_deep_encoder: {<<: *eole_narrow, steps: 2348, model.encoder.layers: 3, model.decoder.layers: 1}
          large_batch_longer_output: &large_batch
            <<: *eole_narrow
            steps: 1522
            training.batch_size: 1600
            training.learning_rate: 0.014
            predict.alpha: 1.3
          larger_batch_clipped:
            <<: *large_batch
            steps: 1110
            training.batch_size: 2200
            training.warmup_steps: 300
            training.max_grad_norm: 1.0
            training.adam_beta2: 0.95
      sockeye:
        best: [long_clipped]
        settings: {vocab_size: 5000, transformer-dropout-prepost: 0, learning-rate-warmup: 300}
        trials:
          short: {steps: 1000}
          short_attention: {steps: 1000, decoder: transformer}
          short_high_rate: {steps: 1000, initial-learning-rate: 0.01}
          short_low_rate: {steps: 1000, initial-learning-rate: 0.003, learning-rate-warmup: 150}
          short_sinusoids: &sinusoids {steps: 1000, transformer-positional-embedding-type: fixed}
          short_one_layer: {<<: *sinusoids, steps: 1200, num-layers: "2:1", label-smoothing-impl: torch}
          short_clipped:
            <<: *sinusoids
            decoder: transformer
            gradient-clipping-type: norm
            gradient-clipping-threshold: 1.0
            initial-learning-rate: 0.004
          short_narrow: &narrow
            steps: 1300
            transformer-model-size: 96
            transformer-attention-heads: 3
            transformer-feed-forward-num-hidden: 192
            initial-learning-rate: 0.006
          short_post_norm: &post_norm
            steps: 1000
            transformer-preprocess: ""
            transformer-postprocess: drn
            initial-learning-rate: 0.004
          short_narrow_post_norm: &all {<<: [*narrow, *post_norm, *sinusoids], optimizer-betas: "0.85:0.95"}
          narrow_post_norm: {<<: *all, steps: 3000}
          long: {<<: *all, steps: 4200}
          long_light_dropout: {<<: *all, steps: 4700, transformer-dropout-prepost: 0.05}
          narrow_longer_output: {<<: *all, translate.length-penalty-alpha: 1.3}
          narrow_attention: {<<: *all, decoder: transformer}
          narrow_high_rate: {<<: *all, initial-learning-rate: 0.009, learning-rate-warmup: 500}
          narrow_decay: {<<: *all, weight-decay: 0.000001, label-smoothing: 0.2}
          narrow_large_batch: {<<: *all, steps: 950, batch-size: 1500, initial-learning-rate: 0.008}
          narrow_clipped: &narrow_clipped {<<: *all, gradient-clipping-type: norm, gradient-clipping-threshold: 1.0}
          combined: &combined
            <<: *narrow_clipped
            initial-learning-rate: 0.009
            learning-rate-warmup: 500
            translate.length-penalty-alpha: 1.3
          combined_attention: {<<: *combined, decoder: transformer}
          combined_decay: {<<: *combined, weight-decay: 0.000001, label-smoothing: 0.2}
          combined_higher_rate: {<<: *combined, initial-learning-rate: 0.013}
          long_clipped: {<<: *narrow_clipped, steps: 3554, transformer-dropout-prepost: 0.05, translate.length-penalty-alpha: 1.3}
      joeynmt:
        best: [longer_light_dropout]
        settings: {vocab_size: 5000, model.*.dropout: 0.0}
        trials:
          short: {steps: 1000}
          short_xavier: {steps: 1000, model.initializer: xavier_uniform, model.init_gain: 0.5}
          short_small_weights: {steps: 1000, model.init_weight: 0.03, model.embed_init_weight: 0.05}
          short_small_embeddings:
            steps: 1000
            last_rate_share: 0.2
            model.init_weight: 0.05
            model.embed_init_weight: 0.04
            training.learning_rate: 0.002
            training.clip_grad_norm: 1.0
          short_warm_up: &warm_up
            steps: 1000
            last_rate_share: 0.1
            training.scheduling: warmupexponentialdecay
            training.learning_rate: 0.006
            training.learning_rate_warmup: 300
          short_post_norm:
            <<: *warm_up
            last_rate_share: 0.2
            model.*.layer_norm: post
            model.init_weight: 0.04
            training.learning_rate: 0.003
            training.learning_rate_warmup: 200
          short_narrow: &narrow_warm_up
            <<: *warm_up
            steps: 1300
            model.*.hidden_size: 96
            model.*.num_heads: 3
            model.*.ff_size: 288
            training.learning_rate: 0.008
          long: {<<: *narrow_warm_up, steps: 4364}
          short_narrow_clipped:
            <<: *narrow_warm_up
            last_rate_share: 0.05
            model.*.activation: gelu
            training.learning_rate: 0.01
            training.adam_betas: [0.85, 0.95]
            training.clip_grad_norm: 1.0
          narrow_longer_output: {<<: *narrow_warm_up, testing.beam_alpha: 1.6}
          narrow_more_decay: {<<: *narrow_warm_up, training.weight_decay: 0.3}
          narrow_light_dropout: {<<: *narrow_warm_up, model.*.dropout: 0.05}
          narrow_long_warm_up: {<<: *narrow_warm_up, training.learning_rate: 0.012, training.learning_rate_warmup: 650, last_rate_share: 0.05}
          narrow_large_batch: {<<: *narrow_warm_up, steps: 950, training.batch_size: 1550, training.learning_rate: 0.01}
          narrow_small_weights: {<<: *narrow_warm_up, model.init_weight: 0.035}
          narrow_one_decoder_layer: {<<: *narrow_warm_up, steps: 1550, model.decoder.num_layers: 1}
          long_light_dropout: {<<: *narrow_warm_up, steps: 3300, model.*.dropout: 0.05}
          longer_light_dropout: {<<: *narrow_warm_up, steps: 3795, model.*.dropout: 0.05}
          long_dropout: {<<: *narrow_warm_up, steps: 3300, model.*.dropout: 0.1, training.learning_rate_warmup: 500}
          narrow_clipped: {<<: *narrow_warm_up, training.clip_grad_norm: 1.0, last_rate_share: 0.05}
          narrow_swish: {<<: *narrow_warm_up, model.*.activation: swish}
          narrow_low_rate: {<<: *narrow_warm_up, training.learning_rate: 0.0055}
          narrow_more_smoothing: {<<: *narrow_warm_up, training.label_smoothing: 0.2}

  europarl:
    pair: en-fr
    target: 12
    mirror_files:
      train: [europarl/europarl-v7.fr-en.500k.en.xz, europarl/europarl-v7.fr-en.500k.fr.xz]
      dev: [europarl/newstest2013.eng, europarl/newstest2013.fra]
    systems:
      aiayn-fast:
        best: [narrow_longer_output]
        settings: {batch_tokens: 2000, alpha: 0.6, train_pairs: 300000}
        trials:
          narrow: &europarl_narrow {steps: 4000, vocab_size: 5000, N: 3, d_model: 96, d_ff: 256, h: 3}
          shallow: {steps: 4000, vocab_size: 5000, N: 2, d_model: 128, d_ff: 384, h: 2}
          narrow_longer_output: {<<: *europarl_narrow, alpha: 1.2}
      eole:
        best: [long]
        settings:
          vocab_size: 5000
          training.dropout: [0.0]
          training.batch_size: 2200
          training.learning_rate: 0.007
          training.warmup_steps: 300
          training.max_grad_norm: 1.0
          training.adam_beta1: 0.85
          training.adam_beta2: 0.95
          training.param_init: 0.05
        trials:
          shallow: {steps: 2000}
          narrow:
            steps: 2000
            model.encoder.layers: 3
            model.decoder.layers: 3
            model.hidden_size: 96
            model.heads: 3
            model.transformer_ff: 176
          low_rate: {steps: 2000, training.learning_rate: 0.003, training.param_init: 0.07}
          small_batch: &small_batch
            steps: 3600
            training.batch_size: 1200
            training.learning_rate: 0.004
            training.warmup_steps: 500
            training.adam_beta1: 0.9
            training.adam_beta2: 0.98
          long: {<<: *small_batch, steps: 12800, training.batch_size: 1600, training.learning_rate: 0.005}
