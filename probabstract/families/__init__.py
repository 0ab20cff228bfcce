"""The base class of distributions, the KL registry, and the families by kind."""
