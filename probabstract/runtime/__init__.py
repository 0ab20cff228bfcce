"""Settings, and the choice of backend, device and dtype for each call."""
