# A scheduled check that the model in production is still the one to ship.
data:
  path: s3://lake/events/
  target: churned
  group: customer_id
  time: created_at
  exclude: [invoice_no]
algorithms:
  production: {estimator: linear, params: {C: 0.5}}
  boosting: {timeout: 1800}
  forest: {timeout: 1800}
metric: roc_auc
margin: 0.005
gate: {champion: production}  # on a schedule, its alpha is shared among 30 runs
