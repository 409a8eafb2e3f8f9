"""What a trained map says about data."""
