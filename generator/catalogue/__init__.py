"""The built-in definitions, each typed as its paper prints it."""
