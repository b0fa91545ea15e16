"""The one door to git and libgit2."""
