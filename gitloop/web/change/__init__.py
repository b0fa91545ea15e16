"""A change as the page shows it.

`listing.py` says which files there are, and `rows.py` turns one into numbered lines, from the text that `source.py`
reads and `colours.py` colours. `marks.py` has the evidence that stands at those lines.
"""
