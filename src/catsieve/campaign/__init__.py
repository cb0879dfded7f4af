"""campaign.yaml: its sections, and the folder that it stands in."""
