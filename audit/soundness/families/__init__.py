"""Each function `generate_<name>` is a family. Its docstring proves when the claim is true."""
