path: beir/seal_tools
licence: Apache-2.0
labelled_by: a model, which wrote the tools and the queries (Seal-Tools)
notes: For evaluation only. Most queries have several right tools.
how_to_get: >-
  Take the tools and the dev and in-domain test queries from https://github.com/fairyshine/Seal-Tools, and
  write that folder in BEIR's form: corpus.jsonl (_id, the tool's name as title, its description as text),
  queries.jsonl (_id, text), and qrels/dev.tsv and test.tsv (query-id, corpus-id, score). Every tool that a
  query calls is relevant.
splits: {validation: dev, test: test}
converter: beir
settings:
  question: tool
  wordings: ["Which tool fits this request?"]
