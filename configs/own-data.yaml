# What `jeva train --data FILE` runs. The stage states no length, so the file's size sets it.
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2

stages:
  - {name: own-data, sources: {data: 1}, options: [64, 128]}

validation: {at_start: true}
