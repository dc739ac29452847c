path: records/bfcl
licence: Apache-2.0
labelled_by: the makers of the Berkeley Function Calling Leaderboard
notes: For evaluation only. Every request that no tool fits has one option, so read the one-option rows alone too.
how_to_get: >-
  Take the requests of the Berkeley Function Calling Leaderboard from https://github.com/ShishirPatil/gorilla,
  and write a record for each: the request as its state, and a Choice with allow_null from its functions'
  names to their descriptions. The gold is the function called, or none for an irrelevance request.
splits: {test: test.jsonl}
converter: records
