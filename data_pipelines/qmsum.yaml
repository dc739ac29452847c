path: beir/qmsum
licence: MIT
labelled_by: people (QMSum)
notes: For evaluation only. The options are whole meeting transcripts.
how_to_get: >-
  Take the validation and test meetings from https://github.com/Yale-LILY/QMSum, and write that folder in
  BEIR's form: corpus.jsonl (_id, and as text a transcript with a "Speaker: words" line a turn), queries.jsonl
  (_id, text), and qrels/dev.tsv and test.tsv (query-id, corpus-id, score). A query's own meeting is relevant.
splits: {validation: dev, test: test}
converter: beir
settings:
  wordings: ["Which meeting is this about?"]
