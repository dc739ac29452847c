version: 1
description: The same queries over nested sets of tools. Latency is with no option remembered.
parts:
  toolret:
    kind: scale
    source: toolret
    description: Tool retrieval.
    options: &sizes [32, 128, 512, 2048]
    rows: 500
    timed: 2
  seal-tools:
    kind: scale
    source: seal-tools
    description: Model-written queries and tools. Most queries have several right tools.
    options: *sizes
    rows: 500
    timed: 2
  nested:
    kind: scale
    options: *sizes
    rows: 500
    timed: 2
published:
  - "Jeva-4B on ToolRet: 78.40% accuracy, 58 of 83 queries right at all sizes, 12.04 s at 2,048 options on an H200. JevK5: 64.00% and 48 of 83 (Li and Wang, arXiv 2610.18773)."
