from jeva.cli.main import main

main()
