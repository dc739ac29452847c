# Qwen3.5-4B with rank-64 LoRA. The model's sizes and the order of the stages follow the paper.
# Everything else is our choice, and has not been run on the real weights.
model:
  encoder: Qwen/Qwen3.5-4B
  start: language-model  # with Qwen's own chat template, and thinking off
  pooling: last
  lora:
    rank: 64
    alpha: 128
    dropout: 0.05
    targets: [
      q_proj, k_proj, v_proj, o_proj,                          # attention layers
      in_proj_qkv, in_proj_z, in_proj_a, in_proj_b, out_proj,  # DeltaNet layers
      gate_proj, up_proj, down_proj,
    ]
  head: {width: 768, heads: 8, blocks: 1, unit_state: true, words: true}
  second_look: 3
  templates: {split_identifiers: true}
  max_state_tokens: 9000
  max_option_tokens: 8192

# A stage's rows are its steps times 512, replay included.
stages:
  - name: typed  # 112,640 rows
    sources: {
      typed-decisions: 4, everyday: 5, wishes: 0.5, negation: 1, policies-wide: 2, support: 1,
      sst5: 2, stsb: 2, emobank: 0.5, rubrics: 0.08,
    }
    steps: 220
    options: [2, 8]
    warmup: 0.2
    max_state_tokens: 2048
    max_option_tokens: 256
  - name: intent  # 128,000 rows
    sources: {banking77: 4, clinc150: 4, massive: 3}
    steps: 250
    replay: 0.15
    options: [2, 151]
    mined_options: 4
    max_state_tokens: 2048
    max_option_tokens: 256
  - name: verification  # 204,800 rows
    sources: {natural-instructions: 10, boolq: 3, rte: 1, snli: 2, mnli: 6, sharc: 0.5, cuad: 0.5}
    steps: 400
    replay: 0.2
    anchor_share: 0.5  # the language model can do most of these already
    by_source: {sharc: {anchor_share: 0}, cuad: {anchor_share: 0}}
    options: [2, 8]
    max_state_tokens: 2048
    max_option_tokens: 256
  - name: reading  # 61,440 rows. Any longer, and the small exam sets would be read more than three times
    sources: {arc-easy: 2, arc-challenge: 1, commonsense-qa: 6, squad2: 6}
    steps: 120
    replay: 0.25
    anchor_share: 0.5
    rate_scale: 0.7
    options: [16, 32]
    none_rate: 0  # SQuAD brings its own unanswerable questions
    max_state_tokens: 2048
    max_option_tokens: 256
  - name: retrieval  # 307,200 rows
    sources: {toolret-train: 30, tool-pool: 1, sgd: 1, mind2web: 4, mldr-train: 2, scifact: 0.5}
    steps: 600
    replay: 0.3
    rate_scale: 0.5
    options: [16, 256]
    mined_options: 1
    by_source:
      toolret-train: {bank_size: 65536, given_negatives: 0}  # they are in the bank
      tool-pool: {bank_size: 4096, options: [2, 16]}
      scifact: {bank_size: 8192, options: [2, 16]}
      # Its documents are long, so a row encodes only its answer and one of its own negatives.
      mldr-train: {bank_size: 4096, options: [2, 8], mined_options: 0, given_negatives: 1, second_looks: 0.05}
    max_state_tokens: 4096
    max_option_tokens: 4096

train:
  batch_size: 512
  group_size: 16
  precision: bfloat16
  truncate: true
  rephrase: true
  ordinal_loss: 1
  start_rows: 4096
  chunk_tokens: 16384
  kept_chunks: auto
  checkpoint_layers: true
optimizer: {encoder_rate: 2.0e-4, head_rate: 1.0e-4, scalar_rate: 1.0e-2}
mining: {pool_size: 4096, max_rows: 100000}
validation:
  at_start: true
  every_steps: 100
  sources: [everyday-nouls]
  holdout_options: {massive: 0.2, clinc150: 0.1}
  false_alarm: 0.05
stop: {below_start: 0.05}
checkpoint: {every_steps: 50, keep: 3}
