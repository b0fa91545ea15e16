"""The one door to git, libgit2 and the forge."""
