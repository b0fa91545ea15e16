"""What makes checking cheap: running only some tests, warm compilers, and what earlier runs have taught."""
