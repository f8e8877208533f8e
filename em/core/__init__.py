"""What every layer needs: errors, settings, checks of arguments, and threads. No numba here."""
