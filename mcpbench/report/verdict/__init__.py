"""The stored verdict and its leaderboard, in words."""
