from gnbias.cli.main import main

main()
