data:
  path: s3://lake/events/
  target: churned
