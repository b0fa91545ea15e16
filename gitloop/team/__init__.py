"""Setting up, the policy, keys, and sharing records with other clones."""
