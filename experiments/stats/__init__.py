"""Mixed models, permutations and the bootstrap. They see only numbers and labels."""
