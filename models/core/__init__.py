"""Settings, and numerical tools that know nothing of mixtures."""
