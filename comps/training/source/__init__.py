"""The source method: an ensemble that says, seeing neither price, whether two are similar."""
