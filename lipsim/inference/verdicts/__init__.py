"""Which mechanism made a recording, and how much data it would take to tell."""
