# No address has been tried.
title: Europarl
synthetic: false
credit: >-
  The first 500,000 pairs of Europarl v7 (Koehn 2005), with which WMT14's en-fr training text begins,
  and that task's dev and test sets (Bojar et al. 2013 and 2014). The ready copy of those pairs, which
  a mirror may hold, was rebuilt from the XML of Europarl-ConcoDisco (Laali and Kosseim 2017), and may
  differ from the official file.
pairs: [en-fr, fr-en]
dev_name: newstest2013
test_name: newstest2014
more_tests: {test-held-out: held-out Europarl}
first_pairs: 500000
held_out: 3000
tokens_per_sentence: 40
bytes_per_pair: 340
address: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-fra/
other_files: wmt14
codes: {en: eng, fr: fra}
ready: {split: train, file: "europarl-v7.fr-en.500k.{language}.xz", lines: 500000}
parts:
  - {split: train, file: training-parallel-europarl-v7.tgz, member: "training/europarl-v7.fr-en.{language}", lines: 2007723}
  - {split: dev, file: "newstest2013.{code}", lines: 3000}
  - {split: test, file: "newstest2014.{code}", lines: 3003}
files:
  europarl-v7.fr-en.500k.en.xz: {size: 16382464, sha256: ad08baab85e61b931a99ff0a0e62ae7a5cfd3af713f9c7116a732af5d0a3a3ec}
  europarl-v7.fr-en.500k.fr.xz: {size: 17415968, sha256: 96b392a8b25358b5971e42da5994d8b836426419010ba0ffa10447c6d6122b24}
  newstest2013.eng: {size: 332974, sha256: ace268a1d9724ca76f6d8e5c720ffdc08f01bdce45630ed8b269dc7918e1c16e}
  newstest2013.fra: {size: 393465, sha256: 909b63be5df3eb8c13e1d5967bf3f0adfdb9f6ed5e638c5bffff563ee2ff7f41}
  newstest2014.eng: {size: 375106, sha256: 9a12cb6e8efb3509ebede627e4a9c83ee64935509d561ff70f4b7bd5f93f6096}
  newstest2014.fra: {size: 445720, sha256: 2bd07dc204f965bf88e90adb6223a8cb850f9bf9840df6af1f4945195936656e}
