"""`kind: polarons`: the oxide of a file, and the defects that campaign.yaml puts in it."""
