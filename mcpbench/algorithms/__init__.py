"""From an algorithm's config entry to an estimator that takes a block as it is."""
