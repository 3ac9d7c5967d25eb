"""Running units of work on a cluster, once each. This package knows nothing of machine learning."""
