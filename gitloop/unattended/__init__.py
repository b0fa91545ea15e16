"""Work with nobody there: detached runs, nights, clusters and alerts."""
