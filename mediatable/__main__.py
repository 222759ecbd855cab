from mediatable.cli.main import main

main()
