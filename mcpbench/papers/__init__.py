"""`mcpbench reproduce`: the figures of Jensen and Cohen and of Frydman et al., measured again."""
