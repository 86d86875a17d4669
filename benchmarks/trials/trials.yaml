- {N: 4, batch_tokens: 4000, corpus: multi30k, d_ff: 384, d_model: 128, dropout: 0.25, h: 4, learning_rate: 0.012,
  muon_rate: 0.005, name: best, norm: pre, positions: rotary, r_drop: 2.5, teraflops: 500, warmup_steps: 100,
  weight_decay: 0.2}
- {N: 4, batch_tokens: 4000, corpus: multi30k, d_ff: 384, d_model: 128, dropout: 0.35, h: 4, learning_rate: 0.012,
  muon_rate: 0.005, name: best_no_rdrop, norm: pre, positions: rotary, r_drop: 0, teraflops: 300,
  warmup_steps: 100, weight_decay: 0.2}
- {N: 4, batch_tokens: 4000, corpus: multi30k, d_ff: 768, d_model: 256, dropout: 0.35, h: 4, learning_rate: 0.008,
  muon_rate: 0.004, name: best_d256, norm: pre, positions: rotary, r_drop: 2.5, teraflops: 500, warmup_steps: 100,
  weight_decay: 0.2}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_model: 128, dropout: 0.0, h: 4, learning_rate: 0.008,
  muon_rate: 0.005, name: euro, norm: pre, positions: rotary, teraflops: 40, vocab_size: 8000, warmup_steps: 100,
  weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_model: 128, dropout: 0.0, h: 4, learning_rate: 0.008,
  muon_rate: 0.005, name: euro_v4000, norm: pre, positions: rotary, teraflops: 40, vocab_size: 4000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_model: 128, dropout: 0.0, h: 4, learning_rate: 0.008,
  muon_rate: 0.005, name: euro_v2000, norm: pre, positions: rotary, teraflops: 40, vocab_size: 2000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 2, batch_tokens: 2000, corpus: europarl, d_model: 128, dropout: 0.0, h: 4, learning_rate: 0.008,
  muon_rate: 0.005, name: euro_v4000_2_2, norm: pre, positions: rotary, teraflops: 40, vocab_size: 4000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_model: 128, decoder_N: 1, dropout: 0.0, h: 4, learning_rate: 0.008,
  muon_rate: 0.005, name: euro_v4000_3_1, norm: pre, positions: rotary, teraflops: 40, vocab_size: 4000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_ff: 256, d_model: 128, dropout: 0.0, h: 4, learning_rate: 0.008,
  muon_rate: 0.005, name: euro_v4000_ff256, norm: pre, positions: rotary, teraflops: 40, vocab_size: 4000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_ff: 256, d_model: 96, dropout: 0.0, h: 3, learning_rate: 0.008,
  muon_rate: 0.005, name: euro_v4000_d96, norm: pre, positions: rotary, teraflops: 40, vocab_size: 4000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 2, batch_tokens: 2000, corpus: europarl, d_ff: 384, d_model: 192, dropout: 0.0, h: 4, learning_rate: 0.008,
  muon_rate: 0.005, name: euro_v4000_d192_2_2, norm: pre, positions: rotary, teraflops: 40, vocab_size: 4000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 3, activation: swiglu, batch_tokens: 2000, corpus: europarl, d_ff: 256, d_model: 128, dropout: 0.0,
  h: 4, learning_rate: 0.008, muon_rate: 0.005, name: euro_v4000_swiglu, norm: pre, positions: rotary,
  teraflops: 40, vocab_size: 4000, warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 1000, corpus: europarl, d_model: 128, dropout: 0.0, h: 4, learning_rate: 0.008,
  muon_rate: 0.005, name: euro_v4000_1000, norm: pre, positions: rotary, teraflops: 40, vocab_size: 4000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_model: 128, dropout: 0.0, h: 4, learning_rate: 0.016,
  muon_rate: 0.01, name: euro_v4000_rate2, norm: pre, positions: rotary, teraflops: 40, vocab_size: 4000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_model: 128, dropout: 0.0, h: 4, learning_rate: 0.008,
  muon_rate: 0.005, name: euro_v4000_zero_out, norm: pre, output_gain: 0.1, positions: rotary, teraflops: 40,
  vocab_size: 4000, warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_model: 128, dropout: 0.0, embedding_gain: 0.3, h: 4,
  learning_rate: 0.008, muon_rate: 0.005, name: euro_v4000_embedding, norm: pre, positions: rotary,
  teraflops: 40, vocab_size: 4000, warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_model: 128, dropout: 0.0, h: 4, learning_rate: 0.008,
  matrix_gain: 1.7, muon_rate: 0.005, name: euro_v4000_xavier, norm: pre, positions: rotary, teraflops: 40,
  vocab_size: 4000, warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_model: 128, dropout: 0.0, h: 8, learning_rate: 0.008,
  muon_rate: 0.005, name: euro_v4000_h8, norm: pre, positions: rotary, teraflops: 40, vocab_size: 4000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 2000, corpus: europarl, d_model: 128, dropout: 0.0, h: 4, label_smoothing: 0.0,
  learning_rate: 0.008, muon_rate: 0.005, name: euro_v4000_no_smoothing, norm: pre, positions: rotary,
  teraflops: 40, vocab_size: 4000, warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 1000, corpus: multi30k, d_model: 128, dropout: 0.1, h: 4, learning_rate: 0.015,
  muon_rate: 0.004, name: fast, norm: pre, positions: rotary, teraflops: 14, warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 1000, corpus: multi30k, d_model: 128, dropout: 0.0, h: 4, learning_rate: 0.015,
  muon_rate: 0.004, name: fast_no_dropout, norm: pre, positions: rotary, teraflops: 14, warmup_steps: 100,
  weight_decay: 0.1}
- {N: 2, batch_tokens: 1000, corpus: multi30k, d_ff: 256, d_model: 128, dropout: 0.1, h: 4, learning_rate: 0.015,
  muon_rate: 0.004, name: fast_2_2_ff256, norm: pre, positions: rotary, teraflops: 14, warmup_steps: 100,
  weight_decay: 0.1}
- {N: 3, batch_tokens: 1000, corpus: multi30k, d_ff: 256, d_model: 128, decoder_N: 1, dropout: 0.1,
  h: 4, learning_rate: 0.015, muon_rate: 0.004, name: fast_3_1_ff256, norm: pre, positions: rotary,
  teraflops: 14, warmup_steps: 100, weight_decay: 0.1}
- {N: 2, batch_tokens: 1000, corpus: multi30k, d_ff: 256, d_model: 128, dropout: 0.1, h: 4, learning_rate: 0.015,
  muon_rate: 0.004, name: fast_v2000_2_2, norm: pre, positions: rotary, teraflops: 14, vocab_size: 2000,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 1000, corpus: multi30k, d_model: 128, dropout: 0.1, h: 4, learning_rate: 0.015,
  muon_rate: 0.004, name: fast_zero_out, norm: pre, output_gain: 0.1, positions: rotary, teraflops: 14,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 3, batch_tokens: 1000, corpus: multi30k, d_model: 128, dropout: 0.1, embedding_gain: 0.3, h: 4,
  learning_rate: 0.015, muon_rate: 0.004, name: fast_embedding, norm: pre, positions: rotary, teraflops: 14,
  warmup_steps: 100, weight_decay: 0.1}
- {N: 2, activation: swiglu, batch_tokens: 1000, corpus: multi30k, d_ff: 256, d_model: 128, dropout: 0.1,
  h: 4, learning_rate: 0.015, muon_rate: 0.004, name: fast_swiglu, norm: pre, positions: rotary, teraflops: 14,
  warmup_steps: 100, weight_decay: 0.1}
