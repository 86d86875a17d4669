"""The subword vocabulary, encoded corpora on disk, batches by token count, and treebanks."""
