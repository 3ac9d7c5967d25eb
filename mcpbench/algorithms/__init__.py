"""Turn an algorithm's config entry into an estimator that can be fitted on a block of rows as it is."""
