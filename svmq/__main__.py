from svmq.cli.main import main

main()
