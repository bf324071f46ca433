from relook.cli.main import main

main()
