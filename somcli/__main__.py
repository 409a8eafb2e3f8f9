from somcli.cli import main

main()
