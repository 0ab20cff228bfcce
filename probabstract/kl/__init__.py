"""KL divergences. Importing this registers the closed forms."""

from probabstract.kl import gaussian
