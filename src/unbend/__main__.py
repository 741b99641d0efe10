from unbend.cli import main

main()
