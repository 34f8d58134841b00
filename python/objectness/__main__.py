from objectness.cli import main

main()
