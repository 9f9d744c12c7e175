"""Properties as arrays, and the statistics of a market that need no neural network."""
