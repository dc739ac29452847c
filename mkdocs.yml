site_name: jeva
theme: {name: readthedocs, highlightjs: false}
exclude_docs: "*.py"
strict: true
validation: {omitted_files: warn, anchors: warn}
nav:
  - index.md
  - Tutorials: [tutorial-spreadsheet.md, tutorial-logs.md, tutorial-router.md, tutorial-4b.md]
  - Your data: [own-data.md, real-tables.md, labelling.md, input.md, files.md]
  - Training: [model.md, training.md, sources.md, distributed.md]
  - Using a model: [inference.md, tools.md, conversations.md, serving.md, deploying.md, evaluation.md]
  - Measurements: [results.md, speed.md]
  - Reference: [reference.md, architecture.md]
