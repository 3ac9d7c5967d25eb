"""The code that a model needs in order to predict. A run, a model file and a bundle all use it.

`export --bundle` copies this package into the bundle. So its modules import each other by relative names, and nothing
else of mcpbench. Only `encoders` imports scikit-learn, which a LightGBM or CatBoost bundle does without.
"""
