version: 1
description: The definitions stay while the labels and the state change. The labels are never needed to answer.
parts:
  policies:
    kind: labels
    source: policies
    description: Synthetic, PolicyBench-style tickets. No test policy or wording occurs in the training split.
  support:
    kind: labels
    source: support
    description: Synthetic support requests, whose labels say what the options mean.
  negation:
    kind: negation
    source: negation
    description: Synthetic requests, each asked about plainly and with the question negated.
  conditions:
    kind: labels
  negated-pairs:
    kind: negation
published:
  - "Laya on classification tasks: 84.9% aligned, 79.7% with arbitrary labels, 13.6% misleading, 85.6% with labels only, 56.9% with neither (Azizi, Baghaei Potraghloo and Pedram, arXiv 2610.02586)."
  - "Laya's gain on PolicyBench in that paper, in points: arbitrary labels 15.1, dividing out the empty-state answer 3.9, an instruction to ignore labels 1.4. Flagging disagreement gives 89.2% on the 81% kept."
