"""The unknowns of the posterior, one block to a file.

Each file holds all that is known of its block, side by side: its coordinates, log prior and Gibbs
step in compiled code, and its prior draw, trace variables and PyMC form as methods. `joint` lists
the blocks.
"""
