version: 1
description: Whether a curriculum taught decisions, and what it cost on options that it never saw.
parts:
  negation: {kind: answers, source: negation, timed: 0}
  policies: {kind: answers, source: policies-wide, timed: 0}
  everyday-nouls: {kind: answers, source: everyday-nouls, timed: 0}
  natural-instructions: {kind: answers, source: natural-instructions-small, rows: 1000, timed: 0}
  boolq: {kind: answers, source: boolq-small, timed: 0}
  rte: {kind: answers, source: rte, timed: 0}
  arc-easy: {kind: answers, source: arc-easy, rows: 1200, timed: 0}
  arc-challenge: {kind: answers, source: arc-challenge, timed: 0}
  commonsense-qa: {kind: answers, source: commonsense-qa, timed: 0}
  squad2: {kind: answers, source: squad2-small, timed: 0}
  scifact: {kind: answers, source: scifact, timed: 0}
  banking77: {kind: answers, source: banking77, timed: 0}
  clinc150: {kind: answers, source: clinc150, timed: 0}
  toole-unseen: {kind: answers, source: toole-unseen, timed: 0}
  seal-tools: {kind: answers, source: seal-tools, timed: 0}
  seal-tools-none: {kind: open-set, source: seal-tools, options: [2, 16, 200], unanswerable: 0.5, timed: 0}
  toole-none: {kind: open-set, source: toole-unseen, options: [2, 16], unanswerable: 0.5, rows: 1000, timed: 0}
