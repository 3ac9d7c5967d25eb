"""Running units of work on Dask, once each. Knows nothing of machine learning."""
