version: 1
description: One request with none, half or all of its options known from a request about another state.
parts:
  shared-options:
    kind: reuse
    source: banking77
    description: Sets of 64 BANKING77 intents.
    options: 64
    rows: 50
  mldr:
    kind: reuse
    source: mldr
    description: Four long documents, each cut to 8,000 characters.
    options: 4
    max_characters: 8000
    rows: 10
  qmsum:
    kind: reuse
    source: qmsum
    description: Four meeting transcripts, each cut to 8,000 characters.
    options: 4
    max_characters: 8000
    rows: 10
  drawn:
    kind: reuse
    options: 16
    rows: 20
published:
  - "Jeva-4B on an H200, without and with reuse: MLDR 2,102 and 75.1 ms; Typed Decisions 93.1 and 46.6 ms, with 99.2% of encodings saved. No decision changed, and the largest difference was 0.00736 (Li and Wang, arXiv 2610.18773)."
