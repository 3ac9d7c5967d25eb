"""Scikit-learn classifiers for mixed tables: four decision trees and naive Bayes."""

from mcpbench.learners.adjusted import AdjustedTreeClassifier
from mcpbench.learners.chaid import CHAIDClassifier
from mcpbench.learners.gain_ratio import GainRatioClassifier
from mcpbench.learners.gini import GiniClassifier
from mcpbench.learners.naive_bayes import NaiveBayesClassifier

__all__ = [
    "AdjustedTreeClassifier",
    "CHAIDClassifier",
    "GainRatioClassifier",
    "GiniClassifier",
    "NaiveBayesClassifier",
]
