"""The analyst, in two styles: one JSON form for capable models, and closed questions for small ones."""
