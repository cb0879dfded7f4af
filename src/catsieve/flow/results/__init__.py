"""What a campaign makes of its store."""
