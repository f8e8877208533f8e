"""The public faces of EM."""
