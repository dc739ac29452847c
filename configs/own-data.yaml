# What `jeva train --data FILE` runs. The stage states no length, so the file's size and validation set it.
# It names no encoder, so the file's language chooses one.
stages:
  - {name: own-data, sources: {data: 1}, options: [64, 128]}

# Training removes the answer from a fifth of the rows. Real requests seldom lack one so often.
validation: {at_start: true, none_share: 0.05, max_options: 1024}
