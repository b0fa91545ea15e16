"""The one door to a forge: GitHub, Gitea and Forgejo, or GitLab. Whatever one returns is other people's text.

`interface.py` says what every forge offers, and `choose.py` finds a repository's own.
"""
