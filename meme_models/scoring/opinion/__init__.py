"""A second opinion from a large model that the user runs or rents, on the memes that need one."""
