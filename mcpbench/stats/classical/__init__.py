"""The papers' tables: ANOVA, Tukey's test, and the tests of their assumptions."""
