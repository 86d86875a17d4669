# The sizes, hashes and line counts are from published records, and no address has been tried.
title: WMT14
synthetic: false
credit: >-
  The data of the WMT14 translation task (Bojar et al. 2014). Nothing is filtered out but blank and
  overlong pairs, so en-fr has about 40.8M pairs where the paper reports 36M.
pairs: [en-de, en-fr]
dev_name: newstest2013
test_name: newstest2014
tokens_per_sentence: 30
bytes_per_pair: 350
parts:
  - {split: train, pair: en-de, file: training-parallel-europarl-v7.tgz, member: "training/europarl-v7.de-en.{language}", lines: 1920209}
  - {split: train, pair: en-de, file: training-parallel-commoncrawl.tgz, member: "commoncrawl.de-en.{language}", lines: 2399123}
  - {split: train, pair: en-de, file: training-parallel-nc-v9.tgz, member: "training/news-commentary-v9.de-en.{language}", lines: 201288}
  - {split: train, pair: en-fr, file: training-parallel-europarl-v7.tgz, member: "training/europarl-v7.fr-en.{language}", lines: 2007723}
  - {split: train, pair: en-fr, file: training-parallel-commoncrawl.tgz, member: "commoncrawl.fr-en.{language}", lines: 3244152}
  - {split: train, pair: en-fr, file: training-parallel-nc-v9.tgz, member: "training/news-commentary-v9.fr-en.{language}", lines: 183251}
  - {split: train, pair: en-fr, file: training-parallel-un.tgz, member: "un/undoc.2000.fr-en.{language}", lines: 12886831}
  - {split: train, pair: en-fr, file: training-giga-fren.tar, member: "giga-fren.release2.fixed.{language}.gz", lines: 22520376}
  - {split: dev, file: dev.tgz, member: "dev/newstest2013.{language}", lines: 3000}
  - {split: test, pair: en-de, file: test-full.tgz, member: "test-full/newstest2014-deen-{role}.{language}.sgm", lines: 3003}
  - {split: test, pair: en-fr, file: test-full.tgz, member: "test-full/newstest2014-fren-{role}.{language}.sgm", lines: 3003}
files:
  training-parallel-europarl-v7.tgz:
    size: 657632379
    sha256: 0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7
    addresses:
      - https://statmt.org/wmt13/training-parallel-europarl-v7.tgz
      - http://www.statmt.org/wmt13/training-parallel-europarl-v7.tgz
    repacked:
      url: https://huggingface.co/datasets/wmt/wmt13/resolve/main-zip/training-parallel-europarl-v7.zip
      size: 658092427
      sha256: 5b2d8b32c2396da739b4e731871c597fcc6e75729becd74619d0712eecf7770e
  training-parallel-commoncrawl.tgz:
    size: 918311367
    sha256: c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5
    addresses:
      - https://statmt.org/wmt13/training-parallel-commoncrawl.tgz
      - http://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz
    repacked:
      url: https://huggingface.co/datasets/wmt/wmt13/resolve/main-zip/training-parallel-commoncrawl.zip
      size: 918734483
      sha256: 5ffe980072ea29adfd84568d099bea366d9f72772b988e670794ae851b4e5627
  training-parallel-nc-v9.tgz:
    size: 80418416
    sha256: cb8953f292298e6877ae433c98912b927cb0766b303f4540512ddd286c748485
    addresses:
      - https://statmt.org/wmt14/training-parallel-nc-v9.tgz
      - http://www.statmt.org/wmt14/training-parallel-nc-v9.tgz
    repacked:
      url: https://huggingface.co/datasets/wmt/wmt14/resolve/main-zip/training-parallel-nc-v9.zip
      size: 80462375
      sha256: ce199f93ec56ff480137ba29f0819f9a22e70d88be6d7458f112303d67d623d5
  training-parallel-un.tgz:
    size: 2365634246
    sha256: 29141b5c1eba149a94f7a59d3b1a834b2e47fe0f8758d68dcd77a3d3f497ee47
    addresses:
      - https://statmt.org/wmt13/training-parallel-un.tgz
      - http://www.statmt.org/wmt13/training-parallel-un.tgz
    repacked:
      url: https://huggingface.co/datasets/wmt/wmt13/resolve/main-zip/training-parallel-un.zip
      size: 2366237633
      sha256: 74f07002e053c81bc7f73b4fdab58e7987e831338748f264cbda82a8b062d2e2
  training-giga-fren.tar:
    size: 2595102720
    sha256: 3ff8319f6919393520559bfbc7ad6a747ec81b3abc7be9993b338d4b017b4d9a
    addresses:
      - https://statmt.org/wmt10/training-giga-fren.tar
      - http://www.statmt.org/wmt10/training-giga-fren.tar
    repacked:
      url: https://huggingface.co/datasets/wmt/wmt10/resolve/main-zip/training-giga-fren.zip
      size: 2595877717
      sha256: 9439f86523e5dff3f923526dbf6c6929da1786c18dbf64436d2b7564b83aaba3
  dev.tgz: # of 2019; other years' differ
    size: 38654961
    sha256: 7a7deccf82ebb05ba508dba5eb21356492224e8f630ec4f992132b029b4b25e7
    addresses:
      - https://data.statmt.org/wmt19/translation-task/dev.tgz
      - http://data.statmt.org/wmt19/translation-task/dev.tgz
    repacked:
      url: https://huggingface.co/datasets/wmt/wmt19/resolve/main-zip/translation-task/dev.zip
      size: 38714274
      sha256: d796e363740fdc4261aa6f5a3d2f8223e3adaee7d737b7724863325b8956dfd1
  test-full.tgz:
    size: 3255445
    sha256: f298b2435218a563268da99a66b21c03d925895c5f26fac82706e12b40b63619
    addresses:
      - https://statmt.org/wmt14/test-full.tgz
      - http://www.statmt.org/wmt14/test-full.tgz
