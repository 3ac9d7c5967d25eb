# Each algorithm in its best form: with selected features, tuned, and bagged.
data:
  path: ../mcpbench/datasets/adult.parquet
  target: income
design: {blocks: 20, train_rows: 1250, test_rows: 900, curves: false}
final: false
algorithms:
  chaid: {}
  chaid_selected: {estimator: chaid, select: true}
  linear_tuned:
    estimator: sklearn.model_selection.GridSearchCV
    params:
      estimator: {estimator: linear}
      param_grid: {C: [0.1, 1, 10]}
      cv: 3
  gain_ratio_bagged:
    estimator: sklearn.ensemble.BaggingClassifier
    params:
      estimator: {estimator: gain_ratio}
      n_estimators: 10
margin: 0.005
feature_tests: {permutations: 999}
