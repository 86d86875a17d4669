title: Multi30k
synthetic: false
credit: >-
  Image descriptions by Elliott, Frank, Sima'an and Specia (2016), with French by Elliott, Frank,
  Barrault, Bougares and Specia (2017) and the test set of 2018 by Barrault et al. (2018),
  offered for non-commercial research and teaching.
pairs: [en-de, en-fr, de-en, fr-en, de-fr, fr-de]
dev_name: val
test_name: test 2016
more_tests: {test2017: test 2017, test2018: test 2018}
tokens_per_sentence: 18
bytes_per_pair: 140
address: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/
parts:
  - {split: train, file: "train.{language}.gz", lines: 29000}
  - {split: dev, file: "val.{language}.gz", lines: 1014}
  - {split: test, file: "test_2016_flickr.{language}.gz", lines: 1000}
  - {split: test2017, file: "test_2017_flickr.{language}.gz", lines: 1000}
  - {split: test2018, file: "test_2018_flickr.{language}.gz", lines: 1071}
files:
  test_2016_flickr.de.gz: {size: 22890, sha256: 9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8}
  test_2016_flickr.en.gz: {size: 21077, sha256: 611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9}
  test_2016_flickr.fr.gz: {size: 22310, sha256: 6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90}
  test_2017_flickr.de.gz: {size: 21471, sha256: a2c89666db00c495cd8513b9d708d5a3acc205d7de312ef2bf5fb7ebc1540aee}
  test_2017_flickr.en.gz: {size: 19138, sha256: 76a444ee25172e72695cddb13ae4a3bda59430617be88e0bb46b60504f054074}
  test_2017_flickr.fr.gz: {size: 20434, sha256: 3ba671ceb2299f3304ffafefea7a833d08632fbaf0ba18546f8a2ec2391af496}
  test_2018_flickr.de.gz: {size: 26461, sha256: ddd0130c7d97482dc5197a02141dae8dd79f20f03586c480d675c09a32daf608}
  test_2018_flickr.en.gz: {size: 23514, sha256: ef4f4844037d4c5dea75c9a8ed5fd78905967a26f67c255e230cc9780032654d}
  test_2018_flickr.fr.gz: {size: 25321, sha256: fb2b83fcceb937a4f7e3e93c1c51c22aba92f1e342391e6b5ba392b16a920501}
  train.de.gz: {size: 637044, sha256: 726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6}
  train.en.gz: {size: 568929, sha256: d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f}
  train.fr.gz: {size: 604242, sha256: 622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c}
  val.de.gz: {size: 24681, sha256: f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a}
  val.en.gz: {size: 21650, sha256: 14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28}
  val.fr.gz: {size: 23001, sha256: ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9}
