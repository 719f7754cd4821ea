from streamcode.cli.main import main

main()
