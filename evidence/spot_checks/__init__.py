"""Second reviews as they are kept and handed round: draws, verdicts and the blind sheet."""
