version: 1
description: The same questions with their options in the given order, reversed and shuffled.
parts:
  banking20:
    kind: order
    source: banking77
    description: The 20 commonest intents of BANKING77's training split.
    commonest_classes: 20
    rows: 300
  newsgroups:
    kind: order
    source: newsgroups
    description: Posts from 20 newsgroups.
    rows: 300
  mmlu-pro:
    kind: order
    source: mmlu-pro
    description: Exam questions with up to ten answers.
    rows: 1400
  typed-decisions:
    kind: order
    source: typed-decisions
    description: The choices of Typed Decisions.
  option-count:
    kind: order
    source: banking77
    description: Flips against the number of options, on nested sets of BANKING77 intents.
    options: [2, 3, 5, 10, 20]
    rows: 300
  as-given:
    kind: order
  fewer-options:
    kind: order
    options: [2, 3, 5, 10, 20]
    rows: 300
published:
  - "Jeva-4B: 76.67% accuracy, no flips, total variation 3.17e-8. Jev flips on 17.0% and InternDecision on 22.67% (Li and Wang, arXiv 2610.18773)."
  - "Qwen3-8B on Banking20, accuracy / flips in %: listwise 73.0 / 17.0, cyclic 78.0 / 10.3, Runoff 76.7 / 0. Cyclic takes 308 ms and Runoff 77 ms (Huang, Teng, Deng and An, arXiv 2610.18233)."
