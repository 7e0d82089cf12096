"""From a cause and a policy to a remedy."""
