"""How networks run: on which cores, in which precision, and on which GPU."""
