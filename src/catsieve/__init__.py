"""Find the most stable catalyst structures with as few DFT calculations as possible."""
