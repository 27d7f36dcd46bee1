from altgrid.cli import main

main()
