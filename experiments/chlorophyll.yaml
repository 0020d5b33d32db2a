# The chlorophyll paper's protocol: min-max scaling, a random split of 112 to 60, and SVR with c and
# g from 2^-10 to 2^10 searched coarse to fine on 10 folds. The paper's data are not public, so this
# runs on a SIMULATED table with its seven predictors. For your own:
#
#     terracal run experiments/chlorophyll.yaml --data samples.csv --target chla
#
# Every other column of numbers is a predictor; list data.features to choose among them.
name: chlorophyll
data:
  path: chlorophyll/simulated.csv
  targets: [chla]
transforms: [minmax]
models:
  svr: {search: grid}
ensembles: []
target_transforms: [none]
inner: {folds: 10}
resampling: {method: random, iterations: 1, train: 0.651}
importance: true
