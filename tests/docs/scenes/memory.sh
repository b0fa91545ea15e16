git loop init --check true
