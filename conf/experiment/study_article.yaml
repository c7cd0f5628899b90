# @package _global_
# The article's recipe as it stands, split by class instead, and on a tenth of the data.
defaults:
  - article
  - _self_

name: study_article
hydra:
  sweeper:
    params:
      case: article,by_class,tenth,tenth_long
      seed: 0,1,2,3,4
study:
  figures: [test.accuracy_0.1, test.strict, test.optimal, split.leak, all.mistakes]
  by_length: [all.accuracy_0.1]
case: article
cases:
  article: {by: position, fraction: 0.8, epochs: 20}
  by_class: {by: class, fraction: 0.8, epochs: 20}
  tenth: {by: position, fraction: 0.1, epochs: 20}
  tenth_long: {by: position, fraction: 0.1, epochs: 160}
split:
  by: ${cases.${case}.by}
  train_fraction: ${cases.${case}.fraction}
train:
  epochs: ${cases.${case}.epochs}
evaluate:
  report: false
