"""Everything that produces captions."""
