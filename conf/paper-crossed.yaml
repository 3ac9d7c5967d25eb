# Frydman et al., second experiment: each of 6 random training sets is scored on each of 5 random test sets.
data:
  path: ../mcpbench/datasets/adult.parquet
  target: income
design:
  kind: crossed
  train_blocks: 6
  test_blocks: 5
  train_rows: 4000
  test_rows: 4000
  stratify: false
algorithms: [gain_ratio, gini, chaid, naive_bayes]
metric: error
