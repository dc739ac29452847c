version: 1
description: One part each of order, open-set, scale and labels, for one table.
parts:
  banking20:
    kind: order
    source: banking77
    description: The 20 commonest intents of BANKING77's training split, in several orders.
    commonest_classes: 20
    rows: 300
  none:
    kind: open-set
    source: banking77
    description: 16 random intents. About 19% of rows lose their right one.
    options: [16]
    unanswerable: 0.19
    rows: 300
    timed: 0
  tools:
    kind: scale
    source: seal-tools
    description: Nested sets of tools. Latency is with no option remembered.
    options: [32, 128, 512, 2048]
    rows: 300
    timed: 2
  labels:
    kind: labels
    source: policies
    description: Synthetic, PolicyBench-style tickets, with the labels changed and the definitions kept.
    rows: 300
