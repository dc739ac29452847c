version: 1
description: Choice, Noul and Score, graded on the decision and on the probabilities.
parts:
  typed-decisions:
    kind: answers
    source: typed-decisions
    description: All three types, against a teacher model's probabilities.
  massive:
    kind: answers
    source: massive
    description: Choice among 16 intents of a voice assistant, the wrong ones drawn at random.
    options: 16
  mind2web:
    kind: answers
    source: mind2web
    description: Choice of the element of a web page to act on.
  boolq:
    kind: answers
    source: boolq
    description: Noul about a passage.
  sst5:
    kind: answers
    source: sst5
    description: Score of a review's sentiment.
  as-given:
    kind: answers
published:
  - "Jeva-4B on Typed Decisions: 78.30% accuracy; Noul Brier 0.0184 and MAE 0.0939; Score MAE 0.2315 and RMSE 0.3222. InternDecision: 78.70% (Li and Wang, arXiv 2610.18773)."
  - "Jeva-4B in that paper: MASSIVE with 16 options 90.22%; Mind2Web 79.99, 62.25 and 66.23%."
