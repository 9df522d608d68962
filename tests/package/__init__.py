"""Each kind of installation, outside the checkout."""
