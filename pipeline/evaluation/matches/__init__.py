"""Games between players: matches, exact odds and tournaments."""
