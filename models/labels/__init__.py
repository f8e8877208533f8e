"""Label switching: undoing it, diagnosing it, and summaries that it cannot affect."""
