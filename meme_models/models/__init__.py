"""The contract that every classifier meets, and the models that we ship or train."""
