"""The compiled sampler: its moves, its chains, their schedule, and the evidence."""
