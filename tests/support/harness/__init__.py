"""What the integration and cluster tests are made of."""
