version: 1
description: Requests that no option fits, mixed with requests that one does.
parts:
  banking77-random:
    kind: open-set
    source: banking77
    description: The wrong intents are drawn at random. About 19% of rows lose their right one.
    options: [16]
    unanswerable: 0.19
  banking77-nearest:
    kind: open-set
    source: banking77
    description: The same rows, with the wrong intents that read most like the right one.
    options: [16]
    unanswerable: 0.19
    wrong_options: nearest
  clinc150:
    kind: open-set
    source: clinc150
    description: 150 intents, and requests that people wrote to be out of scope.
  bfcl:
    kind: open-set
    source: bfcl
    description: Tool requests. Every row that no tool fits has one option.
  threshold:
    kind: open-set
    source: seal-tools
    description: Whether a none threshold that suits 2 options still holds at 200. Half the rows lose their right tools.
    options: [2, 5, 20, 200]
    unanswerable: 0.5
    timed: 0
  as-given:
    kind: open-set
  random:
    kind: open-set
    options: [2, 5, 20, 200]
  nearest:
    kind: open-set
    options: [16]
    wrong_options: nearest
published:
  - "Jeva-4B on BANKING77 with 16 options: 91.62% accuracy, 98.66% none AUROC, 93.88% caught at 5.02% false alarms. The paper does not say how wrong options were drawn (Li and Wang, arXiv 2610.18773)."
  - "None AUROC of others in that paper: Kev 93.61%, InternDecision 84.27%."
