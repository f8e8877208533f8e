"""What every layer of the analysis needs: settings, small values, text, and safe writing."""
