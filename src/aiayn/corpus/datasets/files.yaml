title: local files
synthetic: false
credit: The text is from local files, whose names and hashes are in provenance.json.
pairs: []
dev_name: dev
test_name: test
tokens_per_sentence: 30
bytes_per_pair: 300
