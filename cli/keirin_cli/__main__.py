from keirin_cli.main import main

main(prog_name="keirin")
