from mmbench.cli.main import main

main()
