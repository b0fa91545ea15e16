from gitloop.cli import main

main()
