version: 1
description: The `paper` suite, cut to what a language model on a CPU can answer 200 times.
parts:
  banking20: {kind: order, source: banking77, commonest_classes: 20, rows: 200, timed: 3}
  none: {kind: open-set, source: banking77, options: [16], unanswerable: 0.19, rows: 200, timed: 0}
  few-tools: {kind: scale, source: seal-tools, options: [8], rows: 200, timed: 0}
  many-tools: {kind: scale, source: seal-tools, options: [2048], rows: 200, timed: 0}
  new-tools: {kind: scale, source: seal-tools, options: [128], rows: 1, timed: 1}
  labels: {kind: labels, source: policies, conditions: [misleading], rows: 200, timed: 0}
