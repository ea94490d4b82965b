from givens.cli import main

main()
