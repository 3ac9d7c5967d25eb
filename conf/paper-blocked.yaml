# Frydman et al., first experiment: 20 random blocks, each with its own training and test rows.
data:
  path: ../mcpbench/datasets/adult.parquet
  target: income
design:
  kind: blocked
  blocks: 20
  train_rows: 1250
  test_rows: 1000
  stratify: false
algorithms: [gain_ratio, gini, chaid, naive_bayes]
metric: error
