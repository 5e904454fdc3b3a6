from lipsim.cli import main

main()
