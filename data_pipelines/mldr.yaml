hub: mteb/MultiLongDocRetrieval
config: en-qrels
revision: "837028901907a7d419b4ab906f28e011ce1cc824"
licence: MIT
labelled_by: a model (GPT-3.5 wrote a query for each document)
notes: For evaluation only; mldr-train is the training set. The 200,000 documents are held in memory.
splits: {validation: dev, test: test}
converter: retrieval
settings:
  corpus: {config: en-corpus}
  queries: {config: en-queries}
  wordings: ["Which document answers this?"]
