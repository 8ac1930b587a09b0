from pgmatch.cli import main

main()
