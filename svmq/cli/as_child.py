"""The `svmq` command as `svmq up` runs it for each service, so that it ends when `svmq up` does."""

from svmq.cli.main import main
from svmq.host.children import die_with_parent

if __name__ == "__main__":
    die_with_parent()
    main()
