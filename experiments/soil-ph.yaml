# The soil pH paper's protocol (Zhang and Cao): hide known values, and restore them with five
# methods. The paper's data are not public, so this runs on a simulated table of the same shape,
# and its figures say nothing about real soils.
#
#     terracal impute experiments/soil-ph.yaml --out filled.csv    # 10% to 70% masked; then fills
#     terracal run experiments/soil-ph.yaml                        # 10% masked only
#
# For your own: add --data soils.csv --column pH.
name: soil-ph
data:
  path: ../platform/terracal/data/examples/simulated_soils.csv
  targets: [pH]
transforms: [standard]
models:
  mlr:
  knn: {k: [1, 30], weights: uniform, trials: 10}
  rf: {transforms: raw, features: [0.1, 1.0], trees: [50, 200], leaf: 1, trials: 4}
  svr: {c: [0.1, 100], g: [0.002, 1], trials: 15}
  ann:
    hidden: [4, 24]
    learning_rate: [0.003, 0.1]
    optimiser: [lbfgs, adam, sgd]
    epochs: [20, 200]
    activation: [relu, tanh, logistic]
    tolerance: [0.00001, 0.001]
    penalty: [0.003, 3.0]  # in place of dropout
    trials: 8
ensembles: []
inner: {folds: 5}
resampling: {method: random, train: 0.9, iterations: 5}
